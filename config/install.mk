# `make install` and `make uninstall` take PREFIX, LIBDIR and DESTDIR. `make deb` leaves a package in
# build/.
LIBDIR ?= $(PREFIX)/lib
INSTALL_FILES = BUILD='$(B)' VERSION=$(VERSION) SOVERSION=$(SOVERSION) PREFIX='$(PREFIX)' \
	LIBDIR='$(LIBDIR)' DESTDIR='$(DESTDIR)' config/install/files

.PHONY: install uninstall deb FORCE
install: all
	@$(INSTALL_FILES) install

uninstall:
	@$(INSTALL_FILES) uninstall

deb:
	@rm -rf $(B)/deb
	@$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR='$(abspath $(B))/deb' \
		LIBDIR=/usr/lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH)
	@config/install/deb $(B)/deb $(VERSION) $(SOVERSION) $(B)

# The library knows where its daemon is installed, so a new PREFIX compiles that part again.
$(call objects,$(shell grep -l ASSETD_BINDIR $(CLIENT_SOURCES))): $(B)/obj/prefix
$(B)/obj/prefix: FORCE
	@mkdir -p $(@D)
	@[ "$$(cat $@ 2>/dev/null)" = '$(PREFIX)' ] || printf '%s\n' '$(PREFIX)' >$@
