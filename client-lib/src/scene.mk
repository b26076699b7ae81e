# Packing two pointers into one vector store stalls the hook or the list that reads one of them next.
$(B)/obj/client-lib/src/scene/%.o: COMPILE += -fno-tree-slp-vectorize
