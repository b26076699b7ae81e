# `make lint` fails if the library would break programs built for the checked-in description.
# `make abi` writes the description again, so that what was added is kept from then on too.
ABI := tests/abi/libassetd.abi

.PHONY: abi lint-abi
abi: $(B)/libassetd.so
	@tests/abi/abi describe client-lib/include $< >$(B)/libassetd.abi
	@mv $(B)/libassetd.abi $(ABI)

lint: $(if $(ONLY),,lint-abi)

# The description is of a 64-bit build.
lint-abi: $(B)/libassetd.so
	@[ "$$(getconf LONG_BIT)" != 64 ] || tests/abi/abi check client-lib/include $< $(ABI)
