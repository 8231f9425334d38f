// What the program says of itself: its version, and its X$ tables as Mikhail Velikikh's xinfo reads them.
#include "oracle.h"

const char nlsrtl_version[] = "NLSRTL Version " VERSION " - Production";

#ifndef NO_TABLES
enum { VARCHAR2 = 1, NUMBER = 2, RAW = 23 };

struct column {
    u64 name_length;
    const char *name;
    uint8_t sql_type, internal_type;
    u64 unknown[2], bytes;
    uint16_t offset;
    u64 converter;
};

struct table {
    u64 name_length;
    const char *name;
    u64 struct_name_length;
    const char *struct_name;
    u64 flags, row_bytes, unknown;
    u32 columns, padding, object;
    u64 more_unknown;
};

struct table_parts {
    const char *struct_name;
    const struct column *columns;
    u64 callbacks[2];
};

_Static_assert(sizeof(struct column) == 64 && sizeof(struct table) == 80 && sizeof(struct table_parts) == 32,
               "the published sizes");

// clang-format off
#define CONVERTED(name, type, offset, bytes, converter)                                                      \
    {sizeof name - 1, name, type, 0, {0}, bytes, offset, converter}
#define COLUMN(name, type, offset, bytes) CONVERTED(name, type, offset, bytes, 0)
#define OF_SESSION(name, type, bytes) COLUMN(#name, type, name + OFFSET_ERROR, bytes)
#define IN_EVERY_TABLE COLUMN("ADDR", RAW, 0, 8), COLUMN("INDX", NUMBER, 0, 4), COLUMN("INST_ID", NUMBER, 0, 4)
#define TABLE(name, of, row_bytes, object)                                                                   \
    {sizeof name - 1, name, sizeof #of - 1, #of, 4, row_bytes, 0, sizeof of##_c / 64 - 1, 0, object, 0}
#define PARTS(of) {#of, of##_c, {0}}

const struct column kqfta_c[] = {
    IN_EVERY_TABLE,
    COLUMN("KQFTAOBJ", NUMBER, 64, 4),
    CONVERTED("KQFTANAM", VARCHAR2, 8, 30, 1),
    {0},
};

// Its name and its columns' names are nearly those of X$KSUSE.
const struct column ksusecst_c[] = {
    IN_EVERY_TABLE,
    COLUMN("KSUSENUM", NUMBER, 16, 4),
    COLUMN("KSUSEOPC", NUMBER, 34, 2),
    COLUMN("KSUSEP1", NUMBER, 40, 8),
    {0},
};

const struct column ksuse_c[] = {
    IN_EVERY_TABLE,
    COLUMN("KSSPAFLG", NUMBER, 1, 1),
    OF_SESSION(KSUSENUM, NUMBER, ID_BYTES),
    OF_SESSION(KSUSESER, NUMBER, ID_BYTES),
    OF_SESSION(KSUSEPRO, RAW, 8),
    OF_SESSION(KSUUDNAM, VARCHAR2, NAME_BYTES),
    OF_SESSION(KSUUDLNA, VARCHAR2, NAME_BYTES),
    COLUMN("KSUSEPNM", VARCHAR2, 0, 48),
    OF_SESSION(KSUSESQL, RAW, 8),
    OF_SESSION(KSUSESQH, NUMBER, 4),
    CONVERTED("KSUSESQI", VARCHAR2, KSUSESQH - 4, 13, 7),
    OF_SESSION(KSUSEOBJ, NUMBER, 4),
    OF_SESSION(KSUSEOPC, NUMBER, 2),
    CONVERTED("KSUSEP1R", RAW, KSUSEP1, 8, 3),
    OF_SESSION(KSUSEP1, NUMBER, 8),
    OF_SESSION(KSUSEP2, NUMBER, 8),
    OF_SESSION(KSUSEP3, NUMBER, 8),
    OF_SESSION(KSUSETIM, NUMBER, 4),
    {0},
};

const struct column ksupr_c[] = {
    IN_EVERY_TABLE,
    COLUMN("KSUPRPID", VARCHAR2, KSUPRPID, 24),
    COLUMN("KSUPRPNM", VARCHAR2, KSUPRPNM, 48),
    CONVERTED("KSUPRTFN", VARCHAR2, 0, 513, 2),
    {0},
};

const struct column ksled_c[] = {
    IN_EVERY_TABLE,
    CONVERTED("KSLEDNAM", VARCHAR2, 0, 64, 1),
    CONVERTED("KSLEDCLASS", VARCHAR2, 0, 64, 5),
    {0},
};

const struct table kqftab[] = {
    TABLE("X$KQFTA", kqfta, 80, 4294950912),
    TABLE("X$KSLED", ksled, EVENT_BYTES, 4294951094),
    TABLE("X$KSUSECST", ksusecst, 96, 4294951102),
    TABLE("X$KSUSE", ksuse, SESSION_BYTES, 4294951004),
    TABLE("X$KSUPR", ksupr, PROCESS_BYTES, 4294951005),
    {0},
};

const struct table_parts kqftap[] = {PARTS(kqfta), PARTS(ksled), PARTS(ksusecst), PARTS(ksuse), PARTS(ksupr), {0}};
// clang-format on
#endif
