#include "system/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static bool find_functions(library *library) {
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return false;
    char *slot = library->functions;
    for (const char *name = library->names; *name; name += strlen(name) + 1) {
        void *function = dlsym(handle, name);
        if (!function)
            return false;
        slot = mempcpy(slot, &function, sizeof function);
    }
    return true;
}

bool library_load(library *library, error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (library->loaded)
        return true;
    pthread_mutex_lock(&lock);
    bool loaded = library->loaded || find_functions(library);
    library->loaded = loaded;
    pthread_mutex_unlock(&lock);
    return loaded || FAIL(error, ASSETD_UNSUPPORTED, "cannot be decoded until %s is installed: %s",
                          library->file, dlerror());
}
