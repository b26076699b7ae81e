/* The programs in the README and the docs build as they are printed, their links lead somewhere,
 * and the Python example runs. */
#include "support/files.h"
#include "support/test.h"

#include <ctype.h>
#include <glob.h>
#include <libgen.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZER "-fsanitize=address,undefined"
#elif defined(__SANITIZE_THREAD__)
#define SANITIZER "-fsanitize=thread"
#else
#define SANITIZER ""
#define IS_PLAIN
#endif

/* The next ```c block from `*at` that holds a main, after a #line that makes errors name the page.
 */
static char *next_program(const char *page, const char *text, const char **at) {
    for (const char *start; (start = strstr(*at, "```c\n"));) {
        start += strlen("```c\n");
        *at = strstr(start, "```");
        ck_assert_msg(*at != NULL, "%s: a block of C has no end", page);
        int line = 1;
        for (const char *c = text; c < start; c++)
            line += *c == '\n';
        char *program = format("#line %d \"%s\"\n%.*s", line, page, (int)(*at - start), start);
        if (strstr(program, "int main"))
            return program;
    }
    return NULL;
}

static void build(const char *program) {
    write_text("program.c", program);
    shell_result cc = shell("cc -Wall -Wextra -Werror " SANITIZER
                            " program.c -o program -I'%s' -L'%s' -Wl,-rpath,'%s' "
                            "-lassetd %s %s",
                            in_source("client-lib/include"), built(""), built(""),
                            strstr(program, "SDL_") ? "$(pkg-config --cflags --libs sdl2)" : "",
                            strstr(program, "PHYSFS_") ? "-lphysfs" : "");
    ck_assert_msg(cc.status == 0, "%.3000s", cc.err);
}

static void build_first_of(const char *page) {
    const char *text = read_file(in_source(page), NULL), *at = text;
    const char *program = next_program(page, text, &at);
    ck_assert_msg(program != NULL, "%s has no program", page);
    build(program);
}

static glob_t all_pages(void) {
    glob_t pages;
    REQUIRE(glob(in_source("*.md"), 0, NULL, &pages) == 0);
    REQUIRE(glob(in_source("docs/*.md"), GLOB_APPEND, NULL, &pages) == 0);
    REQUIRE(glob(in_source("docs/internals/*.md"), GLOB_APPEND, NULL, &pages) == 0);
    return pages;
}

/* A page without its blocks of code, where `#` and `](` mean something else. */
static char *prose_of(const char *page) {
    return shell("sed '/^ *```/,/^ *```/d' '%s'", page).out;
}

/* As GitHub makes it: lower case, a hyphen for each space, and no punctuation. */
static char *anchor_of(const char *heading) {
    char *anchor = format("%s", heading + strspn(heading, "# ")), *out = anchor;
    for (const char *c = anchor; *c; c++)
        if (isalnum((unsigned char)*c) || strchr(" -_", *c))
            *out++ = (char)(*c == ' ' ? '-' : tolower((unsigned char)*c));
    *out = '\0';
    return anchor;
}

static bool has_anchor(const char *page, const char *anchor) {
    for (char *rest = prose_of(page), *line; (line = strsep(&rest, "\n"));)
        if (line[0] == '#' && strcmp(anchor_of(line), anchor) == 0)
            return true;
    return false;
}

static bool leads_somewhere(const char *page, const char *link) {
    if (strstr(link, "://"))
        return true;
    char *anchor = format("%s", link);
    const char *file = strsep(&anchor, "#");
    const char *target = *file ? format("%s/%s", dirname(format("%s", page)), file) : page;
    return access(target, F_OK) == 0 && (!anchor || has_anchor(target, anchor));
}

TEST(every_link_leads_to_a_file_and_a_heading) {
    enter_scratch();
    glob_t pages = all_pages();
    int links = 0;
    for (char **page = pages.gl_pathv; *page; page++)
        for (const char *at = prose_of(*page); (at = strstr(at, "](")); links++) {
            at += strlen("](");
            const char *link = format("%.*s", (int)strcspn(at, ")"), at);
            ck_assert_msg(leads_somewhere(*page, link), "%s: %s leads nowhere", *page, link);
        }
    globfree(&pages);
    ck_assert_int_gt(links, 0);
}

TEST(the_architecture_page_has_a_row_for_each_layer_in_order) {
    enter_scratch();
    const char *layers = shell("eval \"$(sed -n '/^COMMON=/,/^$/p' '%s')\" && "
                               "printf 'client-lib/%%s\\n' $COMMON $LIBRARY && "
                               "printf 'daemon/%%s\\n' $DAEMON | sed 's|/[.]$||'",
                               in_source("tests/layers"))
                             .out;
    const char *page = in_source("docs/internals/architecture.md");
    REQUIRE_TEXT(layers, "daemon/core\n");
    ck_assert_str_eq(shell("sed -n 's/^| `\\([^`]*\\)` |.*/\\1/p' '%s'", page).out, layers);
}

TEST(every_whole_program_compiles_without_a_warning) {
    enter_scratch();
    glob_t pages = all_pages();
    int programs = 0;
    for (char **page = pages.gl_pathv; *page; page++) {
        const char *text = read_file(*page, NULL), *at = text;
        for (char *program; (program = next_program(*page, text, &at)); programs++)
            build(program);
    }
    globfree(&pages);
    ck_assert_int_gt(programs, 0);
}

TEST(the_readmes_first_program_decodes_an_image_and_explains_a_miss) {
    enter_scratch();
    build_first_of("README.md");
    /* One row of two pixels, each as blue, green and red. */
    static const uint8_t tga[] = {[2] = 2, [12] = 2, [14] = 1, [16] = 24, [18] = 1, 2, 3, 4, 5, 6};
    write_file("content/wall.tga", tga, sizeof tga);
    shell_result run = shell("./program content wall.tga");
    ck_assert_msg(run.status == 0, "%s", run.err);
    ck_assert_str_eq(run.out, "2 x 1 pixels; the first has red 3\n");
    run = shell("./program content Wall.tga");
    ck_assert_int_eq(run.status, 1);
    REQUIRE_TEXT(run.err, "did you mean \"wall.tga\"");
}

TEST(the_physfs_pages_program_reads_through_a_mod) {
    enter_scratch();
    build_first_of("docs/physfs-and-sdl.md");
    write_text("base/text/a.txt", "one");
    write_text("base/text/b.txt", "two");
    write_text("mod/text/b.txt", "three");
    shell_result run = shell("assetctl pack base.zip base >/dev/null && ./program base.zip mod");
    ck_assert_msg(run.status == 0, "%s", run.err);
    ck_assert_str_eq(run.out, "text/a.txt: one\ntext/b.txt: three\n");
}

/* Python cannot load a library that was built for a sanitizer. */
#ifdef IS_PLAIN
TEST(python_reads_assets_through_ctypes_alone) {
    enter_scratch();
    write_pattern("content/big", 1, 3 << 20);
    write_text("content/\xc3\xa9t\xc3\xa9", "summer");
    write_text("content/empty", "");
    const char *python =
        format("python3 '%s' '%s' .", in_source("client-lib/examples/checksums.py"),
               built("libassetd.so"));
    shell_result run = shell("cd content && %s *", python);
    ck_assert_msg(run.status == 0, "%s", run.err);
    ck_assert_str_eq(run.out, shell("cd content && sha256sum *").out);
    run = shell("cd content && %s bog", python);
    ck_assert_int_eq(run.status, 1);
    REQUIRE_TEXT(run.err, "no asset \"bog\"");
    run = shell("PYTHONPATH='%s' python3 -Bc 'import checksums as c, ctypes as t; n = t.c_int();"
                " c.view_at(t.addressof(n), 1)[0] = 1'",
                in_source("client-lib/examples"));
    REQUIRE_TEXT(run.err, "read-only");
}
#endif
