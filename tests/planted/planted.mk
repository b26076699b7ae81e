# The real daemon, beside a helper that a file can make misbehave. See tests/planted/planted.h.
PLANTED := $(B)/tests/planted
$(PLANTED)/assetd: $(B)/obj/daemon/main.o $(B)/obj/tests/planted/impatient.o $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@
ifeq ($(VARIANT),)
$(PLANTED)/assetd-decode: $(B)/obj/daemon/decode/main.o $(B)/obj/tests/planted/planted.o $(PARTS)
	@mkdir -p $(@D)
	@$(LINK) -Wl,--wrap=image_decode,--wrap=sound_open $^ $(DECODER_LIBRARIES) $(BESIDE) -o $@
else
$(PLANTED)/assetd-decode: $(B)/assetd-decode
endif
$(B)/tests/integration/test_helpers.result: $(PLANTED)/assetd $(PLANTED)/assetd-decode
$(B)/tests/integration/test_disk_cache.result: $(B)/tests/planted/assetd-decode
