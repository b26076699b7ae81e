/* What the examples share: a private daemon on the manifest beside them, and error checks. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <assetd_scene.h>

#define FRAME_NS UINT64_C(20000000)

/* The program's one argument is this folder. */
assetd_scene *example_open(int argc, char **argv);
void example_close(assetd_scene *scene);

/* The same with options. More scenes may share the client, and end before the first. */
assetd_scene *example_open_with(int argc, char **argv, const assetd_scene_options *options);
assetd_client *example_client(void);

/* Ends the program with the library's message if a call failed. */
void check(assetd_status status);

/* Runs frames of no time until what was asked for has arrived. */
void example_settle(assetd_scene *scene);
assetd_prefab example_prefab(assetd_scene *scene, const char *name);

#endif
