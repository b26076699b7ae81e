# `make check-podman` builds the image and runs it in a virtual machine. `make check-kubernetes`
# gives the manifests to a real API server. Neither is part of `make test`.
$(B)/tests/containers/game: $(B)/obj/tests/containers/game.o $(B)/libassetd.a
	@mkdir -p $(@D)
	@$(LINK) -static $^ -o $@

.PHONY: check-podman check-kubernetes
check-podman: $(B)/tests/containers/game $(B)/tests/planted/assetd-decode
	@cat tests/systemd/packages.txt tests/containers/packages.txt | config/install-packages
	@tests/containers/build-image $(B)/image $(VERSION)
	@tests/systemd/boot $(B)/podman catatonit,crun,curl,dbus,kmod,podman,prometheus,zip \
		tests/containers/inside $^ $(B)/image/storage config/containers/*.yaml

check-kubernetes:
	@tests/containers/check-manifests
