/* The list of clients, and the namespace that each is in. */
#include "requests/request.h"

void clients_init(clients *clients, const settings *settings, loader *loader,
                  background *background, trace *trace) {
    *clients = (struct clients){.settings = settings,
                                .loader = loader,
                                .store = loader_store(loader),
                                .background = background,
                                .trace = trace};
    names_init(&clients->names);
    list_init(&clients->all);
    list_init(&clients->retrying);
    list_init(&clients->busy_lists);
    list_init(&clients->builders.by_age);
    list_init(&clients->builders.undecided);
}

void clients_free(clients *clients) {
    names_free(&clients->names);
    table_free(&clients->builders.by_name);
}

void client_init(client *client, clients *clients, void (*wake)(struct client *client)) {
    *client = (struct client){.clients = clients, .wake = wake};
    account_init(&client->account, &request_resolver);
    list_init(&client->requests);
    list_init(&client->unsent);
    list_init(&client->unsent_passing);
    list_init(&client->listed);
    list_init(&client->load_lists);
}

void client_join(client *client, space *space) {
    clients *clients = client->clients;
    space_join(client->space = space, &client->in_space);
    client->id = ++clients->last_id;
    clients->count++;
    list_append(&clients->all, &client->in_clients);
}

void client_leave(client *client) {
    clients *clients = client->clients;
    clients->count--;
    list_remove_walked(&client->in_clients, &clients->cursor);
}

void client_move(client *client, space *to) {
    space_leave(client->space, &client->in_space);
    space_join(client->space = to, &client->in_space);
    client->moving = client->requests.next;
}

/* The request may name other content in its new namespace, so it is compared again. */
static bool move_request(names *names, request *request, space *to) {
    request_name *old = request->name, *name = names_get(names, to, &old->spec);
    if (!name)
        return false;
    list_remove_walked(&request->in_name, &old->cursor);
    list_append(&name->requests, &request->in_name);
    request->name = name;
    request->compared_generation = 0;
    names_mark_stale(names, name);
    names_release(names, old);
    return true;
}

bool client_move_step(client *client) {
    for (size_t left = client->clients->store->settings.step_items;
         client->moving != &client->requests; client->moving = client->moving->next)
        if (left-- == 0 ||
            !move_request(&client->clients->names, CONTAINER_OF(client->moving, request, in_client),
                          client->space))
            return false;
    return true;
}

void client_free(client *client) {
    if (client->space)
        space_leave(client->space, &client->in_space);
    table_free(&client->by_id);
    account_free(&client->account);
}
