# The record's fuzzer runs a scene, which needs a daemon. The plain one serves.
run-fuzz-record: | link-plain-daemon

.PHONY: link-plain-daemon
link-plain-daemon:
	@mkdir -p $(B)
	@ln -sf ../assetd $(B)/assetd
