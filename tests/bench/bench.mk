# `make bench` runs each tests/bench/bench_*.c in turn, and ONLY=NAME those whose path holds NAME.
BENCH_SOURCES := $(wildcard tests/bench/bench_*.c)
BENCHES := $(patsubst %.c,$(B)/%,$(BENCH_SOURCES))
BENCH_SHARED := $(B)/obj/bench.a

$(BENCH_SHARED): $(call objects,$(filter-out $(BENCH_SOURCES),$(wildcard tests/bench/*.c)))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BENCHES): $(B)/%: $(B)/obj/%.o $(BENCH_SHARED) $(SUPPORT) $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@

.PHONY: bench
bench: all $(BENCHES)
	@rm -f $(B)/bench.jsonl
	@for bench in $(call only,$(BENCHES)); do \
		BENCH_JSON=$(abspath $(B))/bench.jsonl $$bench || exit 1; done
