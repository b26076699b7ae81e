/* A small Tiled project that uses every feature, in both of Tiled's syntaxes. */
#ifndef SUPPORT_MAPS_H
#define SUPPORT_MAPS_H

/* Writes content/maps/camp.tmx, the same map as content/maps/camp.tmj, all that they refer to, and
 * prefabs.json, which defines the prefab "orc". */
void write_maps(void);

#endif
