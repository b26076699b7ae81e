# `make tiled-oracle` compares `assetctl import` with Tiled's own export, on the example maps of
# Debian's package. It installs Tiled, so it is not part of `make test`.
.PHONY: tiled-oracle
tiled-oracle: $(B)/assetctl
	@config/install-packages <tests/oracle/packages.txt
	@python3 tests/oracle/compare_with_tiled.py $(B)/assetctl build/oracle
