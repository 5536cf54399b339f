#include "agent/ebpf/service.h"

#include "agent/symbols/image.h"
#include "common/json/json.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>

#define CONTAINER_ID_SIZE 64
#define SHORT_ID_SIZE 12

struct names {
    struct bytes container_id;
    bool is_in_pod;
    struct bytes unit;
    struct bytes namespace;
    struct bytes pod;
    struct bytes container;
};

// A container's folder is "ID" or "RUNTIME-ID.scope". The runtime's monitor has one too.
static struct bytes container_id_of(struct bytes folder)
{
    if (bytes_has_suffix(folder, BYTES(".scope")))
        folder.size -= strlen(".scope");
    if (folder.size < CONTAINER_ID_SIZE || bytes_find(folder, BYTES("conmon-"), NULL))
        return (struct bytes){0};
    struct bytes id = bytes_slice(folder, folder.size - CONTAINER_ID_SIZE, folder.size);
    uint8_t raw[CONTAINER_ID_SIZE / 2];
    return bytes_from_hex(id, raw, sizeof raw) ? id : (struct bytes){0};
}

// A line is "number:controllers:path". The innermost container and unit count.
static void read_cgroups(struct bytes text, struct names *names)
{
    while (text.size) {
        struct bytes path = bytes_take_until(&text, '\n');
        bytes_take_until(&path, ':');
        struct bytes controllers = bytes_take_until(&path, ':');
        bool is_systemds = !controllers.size || bytes_equal(controllers, BYTES("name=systemd"));
        while (path.size) {
            struct bytes folder = bytes_take_until(&path, '/');
            struct bytes id = container_id_of(folder);
            names->is_in_pod = names->is_in_pod || bytes_has_prefix(folder, BYTES("pod")) ||
                               bytes_find(folder, BYTES("-pod"), NULL);
            if (id.size)
                names->container_id = id;
            // "user@1000.service" holds all that a user runs.
            else if (is_systemds && bytes_has_suffix(folder, BYTES(".service")) &&
                     !bytes_has_prefix(folder, BYTES("user@")))
                names->unit = folder;
        }
    }
}

static void close_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

// The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log, whatever the runtime.
static bool find_pod(const char *host_root, struct arena *arena, struct names *names,
                     struct error *err)
{
    char path[PATH_MAX];
    char ending[CONTAINER_ID_SIZE + 8];
    snprintf(path, sizeof path, "%s/var/log/containers", host_root);
    snprintf(ending, sizeof ending, "-%.*s.log", CONTAINER_ID_SIZE, names->container_id.data);
    CLEANUP(close_folder) DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct bytes name = bytes_of(entry->d_name);
        if (!bytes_has_suffix(name, bytes_of(ending)))
            continue;
        if (!arena_copy(arena, bytes_slice(name, 0, name.size - strlen(ending)), &name, err))
            return false;
        names->pod = bytes_take_until(&name, '_');
        names->namespace = bytes_take_until(&name, '_');
        names->container = name;
        break;
    }
    return true;
}

static bool find_docker_name(const char *host_root, struct arena *arena, struct names *names,
                             struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/var/lib/docker/containers/%.*s/config.v2.json", host_root,
             CONTAINER_ID_SIZE, names->container_id.data);
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    CLEANUP(image_close) struct image file;
    struct bytes text;
    json_t *json;
    struct error ignored;
    if (!image_open(AT_FDCWD, path, false, &file, &ignored) ||
        !image_read(&file, 0, file.size, &scratch, &text, &ignored) ||
        !json_parse(text, &scratch, &json, &ignored))
        return true;
    const char *name = json_string_value(json_object_get(json, "Name"));
    return !name || arena_copy(arena, bytes_of(name + (*name == '/')), &names->container, err);
}

static bool name_service(struct names *names, struct bytes executable, struct arena *arena,
                         struct bytes *out, struct error *err)
{
    if (names->container_id.size) {
        names->unit = (struct bytes){0};
        if (!names->container.size)
            names->container = bytes_slice(names->container_id, 0, SHORT_ID_SIZE);
        else if (!names->namespace.size)
            executable = names->container;
    }
    *out = executable;
    if (names->namespace.size) {
        *out = bytes_of(arena_printf(arena, err, "%.*s/%.*s", BYTES_ARG(names->namespace),
                                     BYTES_ARG(names->container)));
        return out->size > 0;
    }
    if (names->unit.size) {
        // The instances of "getty@tty1.service" are one service.
        struct bytes unit = bytes_slice(names->unit, 0, names->unit.size - strlen(".service"));
        unit = bytes_take_until(&unit, '@');
        *out = unit.size ? unit : executable;
    }
    return true;
}

// A file's name can be any bytes, and a label cannot.
static bool copy_as_text(struct arena *arena, struct bytes *value, struct error *err)
{
    char *copy = arena_string(arena, *value, err);
    if (!copy)
        return false;
    *value = bytes_of(copy);
    for (size_t at = 0;
         (at += bytes_utf8_prefix(bytes_slice(*value, at, value->size))) < value->size;)
        copy[at] = '?';
    return true;
}

bool service_labels(struct process_origin origin, const char *host_root, struct arena *arena,
                    struct labels *out, bool *is_final, struct error *err)
{
    struct names names = {0};
    struct bytes service;
    read_cgroups(origin.cgroups, &names);
    if ((names.container_id.size &&
         (!find_pod(host_root, arena, &names, err) ||
          (!names.container.size && !find_docker_name(host_root, arena, &names, err)))) ||
        !name_service(&names, origin.executable.size ? origin.executable : BYTES("unknown"), arena,
                      &service, err))
        return false;
    // Under the name of its own profiles, kiln's time would count twice.
    if (bytes_equal(service, BYTES("kiln")))
        service = BYTES("kiln-ebpf");
    *is_final = !names.container_id.size || !names.is_in_pod || names.pod.size;
    const struct label all[] = {
        {BYTES(LABEL_SERVICE), service},       {BYTES("executable"), origin.executable},
        {BYTES("namespace"), names.namespace}, {BYTES("pod"), names.pod},
        {BYTES("container"), names.container}, {BYTES("systemd_unit"), names.unit}};
    struct label *items = ARENA_ARRAY(arena, struct label, COUNT_OF(all), err);
    if (!items)
        return false;
    *out = (struct labels){items, 0};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        items[out->count] = all[i];
        if (all[i].value.size && !copy_as_text(arena, &items[out->count++].value, err))
            return false;
    }
    return true;
}
