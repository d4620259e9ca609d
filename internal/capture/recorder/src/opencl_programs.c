// What each program was built from. Builds are few and small, and are never freed. Their options
// are passed on as they are, so that the program runs the code that it would run alone.
#define _GNU_SOURCE
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "opencl.h"

static const build nothing = {.sources = "", .headers = "", .options = "", .folder = ""};

static KM_PRINTF(1) const char *text(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *formatted;
    int length = vasprintf(&formatted, format, args);
    va_end(args);
    return length < 0 ? "" : formatted;
}

static build build_of(handle program) {
    const object *o = opencl_find(program, PROGRAM);
    return o && o->build ? *o->build : nothing;
}

static handle built(handle program, build from) {
    object *o = opencl_find(program, PROGRAM);
    build *kept = malloc(sizeof *kept);
    if (kept) *kept = from;
    if (o || (o = opencl_remember(program, PROGRAM)))
        o->build = kept;
    else
        free(kept);
    return program;
}

static handle create_program_with_source(handle context, cl_uint count, const char **strings, const size_t *lengths, cl_int *status) {
    handle program = cl.CreateProgramWithSource(context, count, strings, lengths, status);
    build from = nothing;
    char *source = NULL;
    size_t size = 0;
    FILE *joined = program ? open_memstream(&source, &size) : NULL;
    if (joined) {
        // Programs often count the closing zero in a length, and runtimes stop there.
        for (cl_uint i = 0; i < count; i++) fwrite(strings[i], 1, strnlen(strings[i], lengths && lengths[i] ? lengths[i] : SIZE_MAX / 2), joined);
        if (fclose(joined) == 0 && (from.digest = km_save_code(source, size))) from.sources = text("%" PRIu64 ",", from.digest);
        free(source);
    }
    return built(program, from);
}

static handle made_from_binary(handle program, const void *binary, size_t size) {
    build from = nothing;
    from.digest = km_digest(0, binary, size);
    from.has_binary = true;
    return built(program, from);
}

static handle create_program_with_binary(handle context, cl_uint count, const handle *devices, const size_t *sizes, const void **binaries,
                                         cl_int *statuses, cl_int *status) {
    handle program = cl.CreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, status);
    return program ? made_from_binary(program, binaries[0], sizes[0]) : NULL;
}

static handle create_program_with_il(handle context, const void *il, size_t size, cl_int *status) {
    handle program = cl.CreateProgramWithIL(context, il, size, status);
    return program ? made_from_binary(program, il, size) : NULL;
}

static build with_options(handle program, const char *options) {
    build from = build_of(program);
    char *folder = getcwd(NULL, 0);
    from.folder = folder ? folder : "";
    from.options = text("%s", options ? options : "");
    from.headers = "";
    return from;
}

// The build is noted first, since its callback may already make kernels.
static cl_int build_program(handle program, cl_uint count, const handle *devices, const char *options, void *callback, void *data) {
    return cl.BuildProgram(built(program, with_options(program, options)), count, devices, options, callback, data);
}

static cl_int compile_program(handle program, cl_uint count, const handle *devices, const char *options, cl_uint header_count, const handle *headers,
                              const char **names, void *callback, void *data) {
    build from = with_options(program, options);
    for (cl_uint i = 0; headers && names && i < header_count && names[i]; i++) {
        uint64_t name = km_save_code(names[i], strlen(names[i]));
        from.headers = text("%s[%" PRIu64 ",%" PRIu64 "],", from.headers, name, build_of(headers[i]).digest);
    }
    return cl.CompileProgram(built(program, from), count, devices, options, header_count, headers, names, callback, data);
}

static handle link_program(handle context, cl_uint count, const handle *devices, const char *options, cl_uint part_count, const handle *parts,
                           void *callback, void *data, cl_int *status) {
    handle program = cl.LinkProgram(context, count, devices, options, part_count, parts, callback, data, status);
    build all = nothing;
    all.options = text("%s", options ? options : "");
    for (cl_uint i = 0; program && i < part_count; i++) {
        build part = build_of(parts[i]);
        all.digest = km_digest(all.digest, &part.digest, sizeof part.digest);
        all.sources = text("%s%s", all.sources, part.sources);
        all.headers = text("%s%s", all.headers, part.headers);
        all.options = text("%s %s", all.options, part.options);
        all.folder = part.folder[0] ? part.folder : all.folder;
        all.has_binary |= part.has_binary;
    }
    return built(program, all);
}

void opencl_watch_programs(opencl_functions *layer) {
    layer->CreateProgramWithSource = create_program_with_source;
    layer->CreateProgramWithBinary = create_program_with_binary;
    layer->CreateProgramWithIL = create_program_with_il;
    layer->BuildProgram = build_program;
    layer->CompileProgram = compile_program;
    layer->LinkProgram = link_program;
}
