# `make check-systemd` runs the units for real, in a virtual machine. It is not part of `make test`.
.PHONY: check-systemd
check-systemd: deb $(B)/tests/assetd-planted
	@config/install-packages <tests/systemd/packages.txt
	@tests/systemd/boot $(B)/assetd_$(VERSION)_amd64.deb $(B)/tests/assetd-planted $(B)/systemd
