/* assetctl verify PATH... */
#ifndef CTL_VERIFY_H
#define CTL_VERIFY_H

#include <stdbool.h>

/* `argv` holds only the command's own arguments. Gives the exit status. */
int command_verify(int argc, char **argv, bool json);

#endif
