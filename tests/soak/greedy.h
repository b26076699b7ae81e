/* A client that takes all that it can get, in ranges of the ballast. */
#ifndef SOAK_GREEDY_H
#define SOAK_GREEDY_H

#include "assetd.h"
#include "soak/board.h"

/* Takes ranges until the quota refuses one. Any other failure ends the process. */
void greedy_fill(assetd_client *client);

/* A game that does the same, but may also find the cap full. After a refusal it goes on asking for
 * two seconds, and then starts again. */
_Noreturn void greedy_run(board *board, seat *seat, const char *socket);

bool is_quota_refusal(assetd_status status, const char *message);

#endif
