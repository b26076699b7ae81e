/* assetctl pack [OPTION...] OUT SOURCE... */
#ifndef CTL_PACK_H
#define CTL_PACK_H

#include <stdbool.h>

/* `argv` holds only the command's own arguments. Gives the exit status. */
int command_pack(int argc, char **argv, bool json);

#endif
