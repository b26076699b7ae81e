# The real daemon, with a decoder that a file can crash or hang. See tests/planted/planted.c.
$(B)/tests/assetd-planted: $(B)/obj/daemon/main.o $(B)/obj/tests/planted/planted.o $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) -Wl,--wrap=image_set_size,--wrap=pixels_expand,--wrap=nanosleep $^ $(LIBRARIES) -o $@
$(B)/tests/integration/test_quarantine.result: $(B)/tests/assetd-planted
