# `make tiled-oracle` compares what a game gets with what Tiled exports and draws, on the example
# maps of Debian's package. It installs Tiled, so it is not part of `make test`.
.PHONY: tiled-oracle
tiled-oracle: $(B)/assetctl $(B)/assetd
	@config/install-packages <tests/oracle/packages.txt
	@/usr/bin/python3 -B tests/oracle/compare_with_tiled.py $(B) build/oracle
