/* `assetctl import [--root DIR] FILE`: prints the manifest for a Tiled map or world. */
#ifndef CTL_IMPORT_H
#define CTL_IMPORT_H

/* `argv` holds only the command's own arguments. Gives the exit status. */
int command_import(int argc, char **argv);

#endif
