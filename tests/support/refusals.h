/* Makes the kernel refuse a system call, as a sandbox or an old kernel would, for the rest of this
 * test's process and its children. */
#ifndef SUPPORT_REFUSALS_H
#define SUPPORT_REFUSALS_H

enum { ANY_VALUE = -1 };

/* Only where the argument at this index, from 0, has this value. */
void refuse_call(int number, int argument, int value, int code);

#endif
