// The capture's folder, and the command's settings. No file stays open, since a program may close
// descriptors that it does not know.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

// The command looks for this in the library's file, to tell that both are of one build.
KM_EXPORT const char kernmeter_recorder_version[] = KM_VERSION;

struct km_settings km_settings;

static void read_settings(void) {
    const char *folder = getenv("KERNMETER_CAPTURE"), *settings = getenv("KERNMETER_CAPTURE_SETTINGS");
    int filtered;
    if (folder && settings && sscanf(settings, "%" SCNu64 " %d %d", &km_settings.limit, &km_settings.top, &filtered) == 3) {
        km_settings.folder = strdup(folder);
        km_settings.filtered = filtered;
    }
}

bool km_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return km_settings.folder != NULL;
}

uint64_t km_limit(void) { return km_settings.limit; }

double km_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// A path that is too long is left empty, so that whatever uses it fails.
static void format_path(char path[PATH_MAX], const char *name, va_list args) {
    int start = snprintf(path, PATH_MAX, "%s/", km_settings.folder);
    if (start >= PATH_MAX || start + vsnprintf(path + start, PATH_MAX - start, name, args) >= PATH_MAX) path[0] = 0;
}

#define DECLARE_PATH(path, name)   \
    char path[PATH_MAX];           \
    va_list args;                  \
    va_start(args, name);          \
    format_path(path, name, args); \
    va_end(args)

int km_open(int flags, const char *name, ...) {
    DECLARE_PATH(path, name);
    return open(path, flags | O_CLOEXEC, 0600);
}

// Passing ulimit -f would kill the program.
static bool may_grow_to(size_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur) return true;
    errno = EFBIG;
    return false;
}

// The file appears whole or not at all.
bool km_write(const void *bytes, size_t size, const char *name, ...) {
    DECLARE_PATH(path, name);
    char partial[PATH_MAX + 8];
    snprintf(partial, sizeof partial, "%s.XXXXXX", path);
    int file = path[0] && may_grow_to(size) ? mkostemp(partial, O_CLOEXEC) : -1;
    if (file < 0) return false;
    size_t done = 0;
    while (done < size) {
        ssize_t written = write(file, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR) break;
        if (written > 0) done += (size_t)written;
    }
    if (close(file) == 0 && done == size && rename(partial, path) == 0) return true;
    int cause = errno;
    unlink(partial);
    errno = cause;
    return false;
}

void *km_map(size_t size, const char *name, ...) {
    DECLARE_PATH(path, name);
    int file = may_grow_to(size) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0) return NULL;
    // On a full disk, a store to a page that has no block would kill the program.
    void *bytes = posix_fallocate(file, 0, (off_t)size) == 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    return bytes == MAP_FAILED ? NULL : bytes;
}

bool km_make_folder(const char *name, ...) {
    DECLARE_PATH(path, name);
    return mkdir(path, 0700) == 0;
}

void km_remove_folder(const char *name, ...) {
    DECLARE_PATH(path, name);
    DIR *folder = opendir(path);
    if (!folder) return;
    unlinkat(dirfd(folder), "launch.json", 0); // first, so that a crash leaves no recording that looks whole
    for (struct dirent *entry; (entry = readdir(folder));) unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

bool km_make_kernel_folder(char name[16]) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/kernel-XXXXXX", km_settings.folder) >= PATH_MAX || !mkdtemp(path)) return false;
    snprintf(name, 16, "%s", strrchr(path, '/') + 1);
    return true;
}

void km_note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text;
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0) return;
    text[length] = '\n';
    int file = km_open(O_WRONLY | O_CREAT | O_APPEND, "notes");
    if (file >= 0) {
        (void)!write(file, text, (size_t)length + 1);
        close(file);
    }
    free(text);
}

// This is FNV-1a.
uint64_t km_digest(uint64_t digest, const void *bytes, size_t size) {
    if (digest == 0) digest = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++) digest = (digest ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return digest;
}

uint64_t km_save_code(const void *bytes, size_t size) {
    uint64_t digest = km_digest(0, bytes, size);
    int known = km_open(O_RDONLY, "code/%016" PRIx64, digest);
    if (known >= 0) close(known);
    return known >= 0 || km_write(bytes, size, "code/%016" PRIx64, digest) ? digest : 0;
}

// The command has the regular expression and the demangler. If it does not answer, the kernel is wanted.
bool km_is_wanted(const char *name) {
    if (!km_settings.filtered) return true;
    char answer = 'y';
    int folder = km_open(O_RDONLY | O_DIRECTORY, "."), line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/wanted", folder); // its own path may be too long
    if (connect(line, (struct sockaddr *)&address, sizeof address) == 0 && send(line, name, strlen(name), MSG_NOSIGNAL) >= 0) {
        shutdown(line, SHUT_WR);
        while (read(line, &answer, 1) < 0 && errno == EINTR) continue;
    }
    if (line >= 0) close(line);
    if (folder >= 0) close(folder);
    return answer == 'y';
}
