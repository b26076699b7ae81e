# `make fuzz` runs each tests/fuzz/fuzz_NAME.c under libFuzzer and the sanitizers, for SECONDS each.
# ONLY=NAME keeps to one. The corpus and any failing input stay in build/fuzz/.
SECONDS := 600
FUZZERS := $(patsubst %.c,$(B)/%,$(call sources,tests/fuzz))
FUZZ_RUNS := $(foreach fuzzer,$(FUZZERS),$(if $(findstring $(ONLY),$(notdir $(fuzzer)))$(if $(ONLY),,all), \
	$(patsubst fuzz_%,run-fuzz-%,$(filter fuzz_%,$(notdir $(fuzzer))))))
SANITIZE_fuzz := $(SANITIZE_asan) -fsanitize=fuzzer-no-link

.PHONY: fuzz run-fuzzers
fuzz: all
	@$(MAKE) --no-print-directory VARIANT=fuzz CC=clang run-fuzzers

run-fuzzers: $(FUZZ_RUNS)

$(B)/tests/fuzz/fuzz_%: $(B)/obj/tests/fuzz/fuzz_%.o $(SUPPORT) $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

run-fuzz-%: $(B)/tests/fuzz/fuzz_%
	@mkdir -p $(B)/corpus/$*
	@$< -max_total_time=$(SECONDS) -timeout=20 -artifact_prefix=$(abspath $(B))/$*- \
		$(addprefix -dict=,$(abspath $(wildcard tests/fuzz/$*.dict))) \
		$(abspath $(B)/corpus/$* $(wildcard tests/fuzz/seeds/$*)) >$(B)/$*.log 2>&1 || \
		{ tail -60 $(B)/$*.log; exit 1; }
	@echo "$*: $$(grep '^Done' $(B)/$*.log)"
