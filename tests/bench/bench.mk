# `make bench` runs each tests/bench/bench_*.c in turn, and ONLY=NAME those whose path holds NAME.
# `make bench-compare BASE=COMMIT` builds that commit from git history, and sets its rows beside
# this tree's. BASE is the last release unless it is given.
# docs/internals/benchmarks.md describes them, and the BENCH_ settings.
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
$(B)/tests/bench/bench_whole: private LIBRARIES += -lwebp

.PHONY: bench bench-compare
bench: export BENCH_JSON := $(abspath $(B))/bench.jsonl
bench: export BENCH_TABLE := $(abspath $(B))/bench.md
bench: all $(call only,$(BENCHES))
	@rm -f $(BENCH_JSON)
	@printf '| Measure | Figure | Target | Behind it |\n|---|---|---|---|\n' >$(BENCH_TABLE)
	@for bench in $(call only,$(BENCHES)); do $$bench || exit 1; done

BASE := 7313efa
BASE_COMMIT = $(or $(shell git rev-parse -q --verify '$(BASE)^{commit}' 2>/dev/null), \
	$(error BASE=$(BASE) is no commit in this tree's git history))
BASE_TREE = build/base/$(BASE_COMMIT)
BASE_BENCHES = $(or $(call only,$(filter $(BENCH_SOURCES:.c=),$(basename \
	$(shell git ls-tree --name-only $(BASE_COMMIT) tests/bench/)))), \
	$(error $(BASE) and this tree have no such benchmark in common))

build/base/%/Makefile:
	@rm -rf $(@D).partial && mkdir -p $(@D).partial
	@git archive $* | tar -x -C $(@D).partial
	@mv $(@D).partial $(@D)

bench-compare: all
	+@$(MAKE) --no-print-directory -s $(BASE_TREE)/Makefile $(BASE_BENCHES:%=$(B)/%)
	@echo "BUILD $(BASE)"
	+@$(MAKE) --no-print-directory -s -C $(BASE_TREE) VARIANT= ONLY= all \
		$(BASE_BENCHES:%=build/%) >/dev/null
	@python3 tests/bench/compare.py '$(BASE)' $(BASE_TREE) $(B) $(notdir $(BASE_BENCHES))
