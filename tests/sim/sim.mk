# `make sim` runs SEEDS seeds of the simulator, then the long uptimes; SEED=N repeats one run.
# `make sim-mutants` proves that it catches faults put into a copy of the core.
SEEDS := 1000
SIM := $(B)/tests/sim/sim
SIM_OBJECTS := $(call objects,$(filter-out %/main.c tests/sim/test_%,$(wildcard tests/sim/*.c)))
SIM_INPUTS := $(B)/obj/tests/sim/main.o $(SIM_OBJECTS) $(SUPPORT) $(PARTS)

$(B)/tests/sim/test_sim: $(SIM_OBJECTS)

$(SIM): $(SIM_INPUTS)
	@mkdir -p $(@D)
	@$(LINK) $(WITH_FAULTS) $^ $(LIBRARIES) -o $@

.PHONY: sim sim-mutants
sim: $(SIM)
	@$< $(if $(SEED),--seed $(SEED),$(SEEDS))

sim-mutants: $(SIM_INPUTS)
	@tests/sim/mutate $(B)/mutants '$(LINK) $(filter-out -DASSETD_%,$(LANGUAGE))' \
		$(WITH_FAULTS) $^ $(LIBRARIES)
