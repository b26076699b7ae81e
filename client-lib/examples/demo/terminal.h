/* Takes over the terminal, and gives it back: on closing, on Ctrl-Z, and on a crash. */
#ifndef DEMO_TERMINAL_H
#define DEMO_TERMINAL_H

#include <stdbool.h>

/* False if there is no terminal to draw on and read from. */
bool terminal_open(void);
void terminal_close(void);

/* The next key, or 0. The arrows come as w, a, s and d. */
int terminal_key(void);

#endif
