# What the decoders are compared with. Only the programs that use a library are linked to it.
$(B)/tests/%: LIBRARIES += -lpng -ljpeg -lstb -lz
