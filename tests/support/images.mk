# What the decoders are compared with. Only the programs that use a library are linked to it.
$(B)/tests/%: LIBRARIES += -lpng -ljpeg -lwebp -lwebpdemux -lwebpmux -lstb -lz
$(B)/tests/integration/test_decoding.result: $(B)/tests/assetd-faulty
