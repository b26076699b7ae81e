# `make bench` runs each tests/bench/bench_*.c in turn, and ONLY=NAME those whose path holds NAME.
# Without ONLY it ends with `make bench-compare`, which sets release 1.0's rows beside today's.
# docs/benchmarks.md describes them, and the BENCH_ settings.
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

.PHONY: bench bench-compare
bench: export BENCH_JSON := $(abspath $(B))/bench.jsonl
bench: export BENCH_TABLE := $(abspath $(B))/bench.md
bench: all $(call only,$(BENCHES))
	@rm -f $(BENCH_JSON)
	@printf '| Measure | Figure | Target | Behind it |\n|---|---|---|---|\n' >$(BENCH_TABLE)
	@for bench in $(call only,$(BENCHES)); do $$bench || exit 1; done
	+@$(if $(ONLY)$(filter 0,$(BENCH_PASSES)),,$(MAKE) --no-print-directory bench-compare)

OLD_BENCHES = $(call only,$(basename $(shell \
	git ls-tree --name-only $(OLD_COMMIT) tests/bench/ 2>/dev/null | grep '/bench_.*\.c$$')))

bench-compare: all
	+@if ! git cat-file -e $(OLD_COMMIT) 2>/dev/null; then \
		echo "Against release 1.0: NOT MEASURED, for want of git history"; \
	elif [ -n "$(OLD_BENCHES)" ]; then \
		$(MAKE) --no-print-directory -s $(OLD)/build/assetd $(OLD_BENCHES:%=$(B)/%) && \
		$(MAKE_OLD) $(OLD_BENCHES:%=build/%) >/dev/null && \
		python3 tests/bench/compare.py $(OLD) $(B) $(notdir $(OLD_BENCHES)); \
	fi
