#include "base/standard_descriptors.h"
#include "ctl/command.h"

#include <errno.h>
#include <string.h>

int main(int argc, char **argv) {
    fill_standard_descriptors();
    int status = command_run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = command_complain(COMMAND_FAILED, "cannot write the output: %s", strerror(errno));
    return status;
}
