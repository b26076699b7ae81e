# `make demo` plays the demo in the terminal, and `make walker` and `make flyover` open a window. All
# are built as a user's program is: from the public headers, against the shared library.
SHOW := $(B)/examples
SHOW_LINK = $(LINK) $(filter %.o,$^) -L$(B) -lassetd -Wl,-rpath,'$$ORIGIN/..' -lm -pthread -o $@
DEMO_SOURCES := $(filter-out %/make_world.c,$(wildcard client-lib/examples/demo/*.c))
DEMO_FILES := $(SHOW)/demo $(addprefix $(SHOW)/demo-world/,content.zip prefabs.json)
WALKER_SOURCES := $(wildcard client-lib/examples/walker/*.c)
WALKER_FILES := $(SHOW)/walker $(SHOW)/walker-world/island.world
FLYOVER_SOURCES := $(filter-out %/make_world.c,$(wildcard client-lib/examples/flyover/*.c))
SDL_LANGUAGE = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags sdl2))
EXAMPLE_LANGUAGE += $(SDL_LANGUAGE)

.PHONY: demo walker flyover
demo: $(DEMO_FILES) $(B)/assetd $(B)/assetctl
	@$(SHOW)/demo

walker: $(WALKER_FILES) $(B)/assetd $(B)/assetd-decode
	@$(WALKER_FILES)

flyover: $(SHOW)/flyover $(SHOW)/flyover-32/world.json all
	@$(SHOW)/flyover $(SHOW)/flyover-32

$(B)/obj/client-lib/examples/demo/%.o $(B)/obj/client-lib/examples/server/%.o: \
	LANGUAGE := -std=gnu11 -Iclient-lib/include
$(B)/obj/client-lib/examples/walker/%.o $(B)/obj/client-lib/examples/flyover/%.o: \
	LANGUAGE = -std=gnu11 -Iclient-lib/include $(SDL_LANGUAGE)

$(SHOW)/demo: $(call objects,$(DEMO_SOURCES)) $(B)/libassetd.so
	@mkdir -p $(@D)
	@$(SHOW_LINK)

$(SHOW)/make-demo-world: $(call objects,$(addprefix client-lib/examples/demo/,make_world.c content.c))
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@

$(SHOW)/demo-world/content.zip: config/demo/map.txt $(SHOW)/make-demo-world | $(B)/assetctl
	@mkdir -p $(@D)
	@echo "PACK $@"
	@$(SHOW)/make-demo-world $(@D)/loose <$< >$(@D)/cells.json
	@$(B)/assetctl pack --level 1 $@ $(@D)/loose >/dev/null
	@rm -r $(@D)/loose

$(SHOW)/demo-world/prefabs.json: config/demo/prefabs.json
	@install -D -m 644 $< $@

$(SHOW)/walker: $(call objects,$(WALKER_SOURCES)) $(B)/libassetd.so
	@mkdir -p $(@D)
	@$(SHOW_LINK) -lSDL2 -lpng

$(SHOW)/walker-world/island.world: client-lib/examples/walker/make_island.py
	@python3 $< $(@D)

$(SHOW)/flyover: $(call objects,$(FLYOVER_SOURCES)) $(B)/libassetd.so
	@mkdir -p $(@D)
	@$(SHOW_LINK) -lSDL2 -lGL

$(SHOW)/make-flyover-world: $(B)/obj/client-lib/examples/flyover/make_world.o
	@mkdir -p $(@D)
	@$(LINK) $^ -ljpeg -lm -o $@

# The number is that of the cells along a side.
$(SHOW)/flyover-%/world.json: $(SHOW)/make-flyover-world
	@mkdir -p $(@D)
	@echo "MAKE $(@D)"
	@cd $(@D) && ../make-flyover-world $*

$(SHOW)/server: $(B)/obj/client-lib/examples/server/server.o $(B)/libassetd.so
	@mkdir -p $(@D)
	@$(SHOW_LINK)

$(B)/tests/integration/test_server_example.result: $(SHOW)/server
$(B)/tests/integration/test_demo.result: $(DEMO_FILES)
$(B)/tests/integration/test_walker.result: $(WALKER_FILES)
$(B)/tests/integration/test_walker: private LIBRARIES += -lpng
$(B)/tests/integration/test_opengl.result: $(SHOW)/flyover $(SHOW)/flyover-10/world.json
$(B)/tests/integration/test_opengl: private LIBRARIES += -lSDL2 -lGL
$(B)/obj/tests/integration/test_opengl.o: LANGUAGE += $(SDL_LANGUAGE)
