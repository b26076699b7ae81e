/* A refusal for one of a client's limits: its words, and its count. */
#ifndef REQUESTS_QUOTA_H
#define REQUESTS_QUOTA_H

#include "requests/request.h"

/* `what` names the request. */
void quota_explain(const client *client, limit limit, const char *what, error *error);
void quota_count(client *client, limit limit);

/* Does both, and returns false. */
bool quota_refuse(client *client, limit limit, const char *what, error *error);

#endif
