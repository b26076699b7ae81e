$(addprefix $(B)/tests/integration/,test_physfs test_freshness): private LIBRARIES += -lphysfs
$(B)/tests/integration/test_sdl: private LIBRARIES += -lSDL2
$(B)/obj/tests/integration/test_sdl.o: LANGUAGE += $(SDL_LANGUAGE)
