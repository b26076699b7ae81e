# `make check-debian` runs `make deps demo` and `make deps test` in a fresh Debian, from a copy of
# the tree. It is not part of `make test`.
SUITE := trixie

.PHONY: check-debian
check-debian:
	@echo mmdebstrap | config/install-packages
	@tests/debian/run build/$(SUITE) $(SUITE) 'make deps demo </dev/null && make deps test'
