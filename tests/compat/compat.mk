# `make compat` builds release 1.0 from git history, and runs each release's library with the other's
# daemon. `make bench` uses the same build.
OLD_COMMIT := bad31d87a4162fb2cb8bb9b9977e8dad49f89c42
OLD := build/release-1.0
MAKE_OLD = $(MAKE) --no-print-directory -s -C $(OLD) VARIANT= ONLY= CFLAGS=-O2
COMPAT := build/compat

$(OLD)/Makefile:
	@git cat-file -e $(OLD_COMMIT) || \
		{ echo "Release 1.0 is built from git history, which this tree lacks" >&2; exit 1; }
	@rm -rf $(OLD) $(OLD).partial && mkdir -p $(OLD).partial
	@git archive $(OLD_COMMIT) | tar -x -C $(OLD).partial
	@mv $(OLD).partial $(OLD)

$(OLD)/build/assetd: $(OLD)/Makefile
	@echo "BUILD release 1.0"
	+@$(MAKE_OLD) all >/dev/null
	@touch $@

# These programs see only 1.0's headers, and link to its shared library. tests/compat/run chooses the
# library by LD_LIBRARY_PATH, and the daemon by DAEMON_DIR.
OLD_TESTS := client_assets client_world loading reload scheduling samples scene_cells scene_fields \
	scene_roles
OLD_SUPPORT := client_checks daemon faults files loading main stage test zips
OLD_PROGRAMS := $(OLD_TESTS:%=$(COMPAT)/test_%) $(COMPAT)/restarts
COMPILE_OLD = $(CC) -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -include stdlib.h \
	$(addprefix -I$(OLD)/,client-lib/include client-lib tests) \
	-DBUILD_DIR='getenv("DAEMON_DIR")' -DSOURCE_DIR='"$(abspath $(OLD))"'

$(COMPAT)/obj/%.o: $(OLD)/Makefile
	@mkdir -p $(@D)
	@$(COMPILE_OLD) -c $(wildcard $(OLD)/tests/integration/$*.c $(OLD)/tests/support/$*.c) -o $@

# One test counts the loads of 10,001 hard links, which are now one load. It gets copies instead.
$(COMPAT)/obj/test_loading.o: $(OLD)/Makefile
	@mkdir -p $(@D)
	@sed 's|REQUIRE(link("content/0", \(.*\)) == 0)|write_pattern(\1, 0, 10)|' \
		$(OLD)/tests/integration/test_loading.c | $(COMPILE_OLD) -x c -c - -o $@

$(COMPAT)/obj/restarts.o: tests/compat/restarts.c $(OLD)/Makefile
	@mkdir -p $(@D)
	@$(COMPILE_OLD) -c $< -o $@

$(OLD_PROGRAMS): $(COMPAT)/%: $(COMPAT)/obj/%.o $(OLD_SUPPORT:%=$(COMPAT)/obj/%.o) $(OLD)/build/assetd
	@$(CC) $(filter %.o,$^) $(OLD)/build/obj/client-lib/base/*.o -L$(OLD)/build -lassetd \
		$(OLD_FAULTS) -lzstd -lisal -ljansson $(CHECK_LIBRARIES) -o $@
OLD_FAULTS := $(foreach name,malloc calloc realloc aligned_alloc strdup strndup pread64 preadv64v2, \
	-Wl,--wrap=$(name))

$(COMPAT)/new_calls: $(B)/obj/tests/compat/new_calls.o $(SUPPORT) $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) $(CHECK_LIBRARIES) -o $@

# A result is named PROGRAM.LIBRARY-DAEMON.result.
COMPAT_RESULTS := $(foreach pair,new-new new-old old-new,$(OLD_TESTS:%=$(COMPAT)/test_%.$(pair).result)) \
	$(addprefix $(COMPAT)/,restarts.new-new.result restarts.old-new.result new_calls.new-old.result)
COMPAT_RESULTS := $(call only,$(COMPAT_RESULTS))

$(COMPAT_RESULTS): $(OLD_PROGRAMS) $(COMPAT)/new_calls all FORCE
	@tests/compat/run $(abspath $(OLD)/build) $(abspath $(B)) $@

.PHONY: compat
compat: $(COMPAT_RESULTS)
	@tests/run sum $^
