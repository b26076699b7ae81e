# The programs that use tests/support/sounds.h. The daemon itself links no sound library.
WITH_SOUNDS := integration/test_disk_cache integration/test_decoding integration/test_helpers unit/test_sound fuzz/fuzz_sound bench/bench_decode integration/test_sound_streams soak/soak
$(addprefix $(B)/tests/,$(WITH_SOUNDS)): LIBRARIES += \
	-lsndfile -lvorbisfile -lvorbis -lopusfile -lmpg123 -logg -lFLAC -lsoxr
