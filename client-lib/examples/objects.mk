# The small examples of assetd_scene.h, built from the public headers against the static library.
OBJECT_EXAMPLES := $(addprefix $(B)/examples/,duel bullets ghost journey)
OBJECT_EXAMPLE_PARTS := $(B)/obj/client-lib/examples/objects

$(OBJECT_EXAMPLE_PARTS)/%.o: LANGUAGE := -std=gnu99 -Iclient-lib/include

$(OBJECT_EXAMPLES): $(B)/examples/%: $(OBJECT_EXAMPLE_PARTS)/%.o $(OBJECT_EXAMPLE_PARTS)/example.o \
		$(B)/libassetd.a
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@

$(B)/tests/integration/test_scene_frame.result: $(OBJECT_EXAMPLES)
