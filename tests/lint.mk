# `make lint`: clang-format, clang-tidy and shellcheck on everything, the type check by gcc and clang
# on the source, and the order of its folders. ONLY=NAME keeps to the C files whose path holds NAME.
# `make format` reformats.
only = $(if $(ONLY),$(foreach file,$(1),$(if $(findstring $(ONLY),$(file)),$(file))),$(1))
C_FILES := $(call only,$(sort $(shell find client-lib daemon tests -name '*.[ch]')))
SCRIPTS = $(shell grep -rlE '^#!/(usr/)?bin/(env )?(ba)?sh' .ci client-lib config tests $(wildcard systemd))
LINTED := $(patsubst %,build/lint/%.ok,$(filter %.c,$(C_FILES)))
LINT_LANGUAGE = $(LANGUAGE) $(TEST_LANGUAGE) $(EXAMPLE_LANGUAGE)
LINT_WARNINGS = $(if $(filter tests/%,$<),,$(WARNINGS))
HEADER_CHECK = $(WARNINGS) $(SDL_LANGUAGE) -Werror -fsyntax-only

# How far the path analyser follows each function. Its own default, 225000, takes minutes in all.
NODES := 25000

.PHONY: lint format
lint: $(LINTED)
	@clang-format --dry-run --Werror $(C_FILES)
	@shellcheck $(SCRIPTS)
	@tests/layers
	@for header in client-lib/include/*.h; do \
		gcc -std=c99 -pedantic $(HEADER_CHECK) -x c $$header && \
		g++ -std=c++11 -pedantic $(HEADER_CHECK) -x c++ $$header || exit 1; done

# clang-tidy gives clang's own warnings too.
build/lint/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	@echo "LINT $<"
	@gcc $(LINT_LANGUAGE) -MMD -MP -MT $@ -MF $@.d \
		$(if $(LINT_WARNINGS),$(LINT_WARNINGS) -Werror -fsyntax-only,-E -o /dev/null) $<
	@clang-tidy --quiet $< -- $(LINT_LANGUAGE) $(LINT_WARNINGS) -Wreserved-identifier \
		-Xclang -analyzer-config -Xclang max-nodes=$(NODES) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

format:
	@clang-format -i $(C_FILES)

-include $(wildcard $(LINTED:=.d))
