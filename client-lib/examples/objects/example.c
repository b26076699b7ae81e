#include "example.h"

#include <stdio.h>
#include <stdlib.h>

static assetd_client *client;

void check(assetd_status status) {
    if (status != ASSETD_OK) {
        fprintf(stderr, "%s\n", assetd_last_error(client));
        exit(1);
    }
}

assetd_client *example_client(void) {
    return client;
}

assetd_scene *example_open(int argc, char **argv) {
    return example_open_with(argc, argv, NULL);
}

assetd_scene *example_open_with(int argc, char **argv, const assetd_scene_options *options) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s client-lib/examples/objects\n", argv[0]);
        exit(2);
    }
    char manifest[FILENAME_MAX];
    snprintf(manifest, sizeof manifest, "%s/manifest.json", argv[1]);
    const char *mounts[] = {argv[1], NULL}, *manifests[] = {manifest, NULL};
    check(assetd_connect(&(assetd_options){.mounts = mounts, .manifests = manifests}, &client));
    assetd_scene *scene;
    check(assetd_scene_create(client, options, &scene));
    return scene;
}

void example_close(assetd_scene *scene) {
    assetd_scene_destroy(scene);
    assetd_disconnect(client);
}

void example_settle(assetd_scene *scene) {
    assetd_status status;
    while ((status = assetd_scene_wait(scene, -1)) == ASSETD_PENDING)
        check(assetd_frame(scene, 0));
    check(status);
}

assetd_prefab example_prefab(assetd_scene *scene, const char *name) {
    assetd_prefab prefab = assetd_prefab_acquire(scene, name);
    example_settle(scene);
    check(assetd_prefab_status(scene, prefab));
    return prefab;
}
