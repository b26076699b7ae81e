# The layer that bench_games preloads into the games, and the games themselves.
LAYER := $(B)/tests/bench/layer.so

$(B)/obj/tests/bench/games/layer.o: LANGUAGE += $(SDL_LANGUAGE)
$(LAYER): $(B)/obj/tests/bench/games/layer.o $(B)/libassetd.so
	@mkdir -p $(@D)
	@$(LINK) -shared $< -L$(B) -lassetd -Wl,-rpath,'$$ORIGIN/../..' -lphysfs -lSDL2 -lisal -o $@

$(B)/tests/bench/bench_games: | $(LAYER)

.PHONY: bench-games-packages
bench-games-packages:
	@config/install-packages <tests/bench/games/packages.txt
bench bench-compare: $(if $(call only,tests/bench/bench_games.c),bench-games-packages)
