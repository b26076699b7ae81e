# `make test` runs every tests/*/test_*.c, plain and under sanitizers. `make check` runs one variant,
# and ONLY=NAME keeps to the programs whose path holds NAME.
TEST_LANGUAGE := -Itests -DBUILD_DIR='"$(abspath $(B))"' -DSOURCE_DIR='"$(CURDIR)"'
TEST_SOURCES := $(foreach file,$(filter-out tests/support/%,$(call sources,tests)), \
	$(if $(findstring /test_,$(file)),$(if $(findstring $(ONLY),$(file))$(if $(ONLY),,all),$(file))))
# test_sdl.c makes a second program where there is SDL 3: see integration/adapters.mk.
SDL3_LIBRARIES := $(shell pkg-config --libs sdl3 2>/dev/null)
TEST_SOURCES += $(if $(SDL3_LIBRARIES),$(patsubst %.c,%3.c,$(filter %/test_sdl.c,$(TEST_SOURCES))))
# The thread sanitizer can find nothing in a program that has one thread and starts no daemon.
ONE_THREAD := $(shell grep -L pthread_create tests/unit/test_*.c tests/sim/test_*.c)
results = $(patsubst %.c,$(1)/%.result,$(filter-out $(if $(filter %/tsan,$(1)),$(ONE_THREAD)),$(TEST_SOURCES)))
RESULTS := $(call results,$(B))
SUPPORT := $(B)/obj/support.a
WRAPPED := malloc calloc realloc aligned_alloc strdup strndup pread64 preadv64v2
WITH_FAULTS := $(foreach name,$(WRAPPED),-Wl,--wrap=$(name)) -Wl,-u,faults_arm
CHECK_LIBRARIES = $(shell pkg-config --libs check)

$(B)/obj/tests/%.o: LANGUAGE += $(TEST_LANGUAGE)
$(B)/obj/tests/%.o: WARNINGS := -Wall -Wextra
$(B)/obj/tests/unit/%.o $(B)/obj/tests/integration/%.o: CFLAGS += -O0
$(B)/obj/tests/unit/%.o $(B)/obj/tests/integration/%.o: SANITIZE_$(VARIANT) += -O0

$(SUPPORT): $(call objects,$(call sources,tests/support))
	@rm -f $@
	@$(AR) qcs $@ $^

$(RESULTS:.result=): $(B)/%: $(B)/obj/%.o $(SUPPORT) $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) $(WITH_FAULTS) $(filter %.o,$^) $(SUPPORT) $(PARTS) $(LIBRARIES) $(CHECK_LIBRARIES) -o $@

# The real daemon, with allocations and reads that can be told to fail.
$(B)/tests/assetd-faulty: $(B)/obj/daemon/main.o $(B)/obj/tests/support/faults.o $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) $(WITH_FAULTS) $^ $(LIBRARIES) -o $@
$(B)/tests/integration/test_daemon_faults.result: $(B)/tests/assetd-faulty

# Programs that decode look for the helper beside themselves.
BESIDE_TESTS := $(B)/tests/assetd-decode $(B)/tests/integration/assetd-decode
$(BESIDE_TESTS): | $(B)/assetd-decode
	@mkdir -p $(@D)
	@ln -sfr $(B)/assetd-decode $@

RUN := tests/run
.PHONY: test check test-programs run-tests FORCE
$(RESULTS): %.result: % $(BESIDE_TESTS) FORCE
	@$(RUN) one $< $@
$(filter-out $(B)/tests/unit/%,$(RESULTS)): all

run-tests: $(RESULTS)

check: run-tests
	@tests/run sum $(RESULTS)

test-programs:
	@$(MAKE) --no-print-directory RUN=true run-tests

# Tests sleep for half of their time, so the next variant is built meanwhile, with jobs of its own
# that give way to them. An error there comes again at that variant's turn.
meanwhile = MAKEFLAGS= nice -n 19 $(MAKE) --no-print-directory -j$$(nproc) VARIANT=$(1) \
	test-programs >&2

test: test-programs
	@$(call meanwhile,asan) | $(MAKE) --no-print-directory run-tests
	@$(call meanwhile,tsan) | $(MAKE) --no-print-directory VARIANT=asan run-tests
	@$(MAKE) --no-print-directory VARIANT=tsan run-tests
	@tests/run sum $(foreach folder,build build/asan build/tsan,$(call results,$(folder)))
