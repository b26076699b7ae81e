# `make check-systemd` runs the units for real, in a virtual machine. It is not part of `make test`.
.PHONY: check-systemd
check-systemd: $(B)/tests/planted/assetd-decode
	@$(MAKE) --no-print-directory deb
	@config/install-packages <tests/systemd/packages.txt
	@package=$(B)/assetd_$(VERSION)_amd64.deb && \
		depends=$$(dpkg-deb -f $$package Depends | sed 's/ *([^)]*)//g; s/ //g; s/[^,]*|//g') && \
		tests/systemd/boot $(B)/systemd "dbus-user-session,libpam-systemd,$$depends" \
		tests/systemd/inside $$package $(B)/tests/planted/assetd-decode
