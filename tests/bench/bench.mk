# `make bench` runs each tests/bench/bench_*.c in turn, and ONLY=NAME those whose path holds NAME.
# docs/performance.md describes them, and BENCH_ROUNDS and BENCH_ROWS.
BENCH_SOURCES := $(wildcard tests/bench/bench_*.c)
BENCHES := $(patsubst %.c,$(B)/%,$(BENCH_SOURCES))
BENCH_SHARED := $(B)/obj/bench.a

$(BENCH_SHARED): $(call objects,$(filter-out $(BENCH_SOURCES),$(wildcard tests/bench/*.c)))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BENCHES): $(B)/%: $(B)/obj/%.o $(BENCH_SHARED) $(SUPPORT) $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -lphysfs -o $@

$(B)/tests/bench/bench_local: private LIBRARIES += -Wl,--wrap=sendmsg

.PHONY: bench
bench: export BENCH_JSON := $(abspath $(B))/bench.jsonl
bench: export BENCH_TABLE := $(abspath $(B))/bench.md
bench: all $(call only,$(BENCHES))
	@rm -f $(BENCH_JSON)
	@printf '| Measure | Figure | Target | Behind it |\n|---|---|---|---|\n' >$(BENCH_TABLE)
	@for bench in $(call only,$(BENCHES)); do $$bench || exit 1; done
