# `make soak` runs real games and daemons for DURATION. MODE=one-daemon never kills the daemon.
DURATION := 1h
GAMES := 8
MODE := crashes
SOAK := $(B)/tests/soak/soak

$(SOAK): $(call objects,$(filter-out tests/soak/test_%,$(wildcard tests/soak/*.c))) $(SUPPORT) $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@

$(B)/tests/soak/test_soak: $(call objects,tests/soak/content.c tests/soak/trend.c) | $(SOAK)

# glibc counts the blocks in its thread cache as in use, which would look like a game's leak.
.PHONY: soak
soak: all $(SOAK)
	@GLIBC_TUNABLES=glibc.malloc.tcache_count=0 \
		tests/soak/aged $(SOAK) '$(DURATION)' '$(GAMES)' '$(MODE)'
