$(addprefix $(B)/tests/integration/,test_physfs test_freshness): private LIBRARIES += -lphysfs
$(B)/tests/integration/test_sdl: private LIBRARIES += -lSDL2
$(B)/obj/tests/integration/test_sdl.o: LANGUAGE += $(SDL_LANGUAGE)
$(B)/tests/integration/test_sdl3: private LIBRARIES += $(SDL3_LIBRARIES)
$(B)/obj/tests/integration/test_sdl3.o: tests/integration/test_sdl.c
	@mkdir -p $(@D)
	@echo "CC $@"
	@$(COMPILE) $(shell pkg-config --cflags sdl3) -c $< -o $@
