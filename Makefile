# `make` builds the daemon, its helper, assetctl and the client library into build/. The other goals
# are in docs/getting-started.md and docs/internals/testing.md.
VERSION := 1.2.0
SOVERSION := 1
PREFIX ?= /usr/local

# VARIANT=asan or VARIANT=tsan builds the same things under sanitizers, in a folder of their own.
VARIANT :=
B := build$(if $(VARIANT),/$(VARIANT))
# Their reports need only the lines of the debug information.
SANITIZE_asan := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_tsan := -O1 -g1 -fsanitize=thread

# The goals of one command run in turn, each with all cores: `make deps test` needs that order.
ifeq ($(MAKELEVEL),0)
.NOTPARALLEL:
GOALS := $(or $(MAKECMDGOALS),all)
.PHONY: $(GOALS)
# `make deps demo` leaves out the packages for tests and examples, which take much longer.
export ONLY_BUILDING := $(if $(filter-out deps all demo install,$(GOALS)),,$(filter-out deps,$(GOALS)))
$(GOALS):
	@$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) $@
else

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wconversion
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iclient-lib/include -Iclient-lib \
	-Idaemon -DASSETD_VERSION='"$(VERSION)"' -DASSETD_BINDIR='"$(PREFIX)/bin"' \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I opusfile 2>/dev/null))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE_$(VARIANT)) \
	-fvisibility=hidden -fPIC -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE_$(VARIANT)) $(LDFLAGS)
LIBRARIES := -Wl,--as-needed -luv -lzstd -llz4 -lnettle -lisal -ljansson -lexpat -lpcre2-8 -lm -pthread
DECODER_LIBRARIES := -lseccomp -lpng -ljpeg -lwebp -lisal -lvorbis -lopusfile -logg \
	-lFLAC -lmpg123 -lsndfile -lsoxr -lm
# The sanitizers bring their own allocator.
ALLOCATOR := $(if $(VARIANT),,-Wl,--no-as-needed -ljemalloc)
# A game ships libraries beside assetd. Only the older tag also finds the libraries that those need.
BESIDE := -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'

sources = $(sort $(shell find $(wildcard $(1)) /dev/null -name '*.c'))
objects = $(patsubst %.c,$(B)/obj/%.o,$(1))
CLIENT_SOURCES := $(call sources,client-lib/base client-lib/index client-lib/protocol client-lib/src)
DAEMON_SOURCES := $(call sources,daemon)
CLIENT_OBJECTS := $(call objects,$(CLIENT_SOURCES))
# Every part but the mains, for the programs and the unit tests to pick from.
PARTS := $(B)/obj/parts.a

.PHONY: all clean deps
.SECONDARY:
.DELETE_ON_ERROR:
all: $(B)/assetd $(B)/assetd-decode $(B)/assetctl $(B)/libassetd.so $(B)/libassetd.a

$(B)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $@"
	@$(COMPILE) -c $< -o $@

$(PARTS): $(CLIENT_OBJECTS) $(call objects,$(filter-out %/main.c,$(DAEMON_SOURCES)))
	@rm -f $@
	@$(AR) qcs $@ $^

$(B)/assetd: $(B)/obj/daemon/main.o $(PARTS)
	@$(LINK) $^ $(ALLOCATOR) $(LIBRARIES) $(BESIDE) -o $@

$(B)/assetctl: $(B)/obj/daemon/ctl/main.o $(PARTS)
	@$(LINK) $^ $(LIBRARIES) -lpng -o $@

# A sanitizer needs system calls that a helper does not have, so every variant gets the plain one.
# The decoders run under the sanitizers in their own tests. Tests use the plain assetctl too.
ifeq ($(VARIANT),)
$(B)/assetd-decode: $(B)/obj/daemon/decode/main.o $(PARTS)
	@$(LINK) $^ -Wl,--as-needed,--build-id $(DECODER_LIBRARIES) $(BESIDE) -o $@
else
$(B)/assetd-decode $(B)/tests/planted/assetd-decode: $(B)/%: FORCE
	@$(MAKE) --no-print-directory -s VARIANT= build/$* build/assetctl
	@mkdir -p $(@D)
	@ln -sfr build/$* $@
endif

$(B)/libassetd.so: $(CLIENT_OBJECTS)
	@$(LINK) -shared -Wl,-soname,libassetd.so.$(SOVERSION),-z,defs,-Bsymbolic-functions $^ -o $@
	@ln -sf libassetd.so $@.$(SOVERSION)

# One object with only the API visible, so that our inner names never meet a game's.
$(B)/libassetd.a: $(CLIENT_OBJECTS)
	@$(LD) -r $^ -o $(B)/obj/assetd.o
	@objcopy --localize-hidden $(B)/obj/assetd.o
	@rm -f $@
	@$(AR) qcs $@ $(B)/obj/assetd.o

clean:
	rm -rf build

deps:
	@sed '$(if $(ONLY_BUILDING),/^# To test/q)' config/packages.txt | config/install-packages

include $(wildcard client-lib/*/*.mk config/*.mk tests/*.mk tests/*/*.mk)
-include $(shell find $(wildcard $(B)/obj) /dev/null -name '*.d')
endif
