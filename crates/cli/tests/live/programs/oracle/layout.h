// Where an Oracle Database keeps things, for -DLAYOUT=12 (12.1.0.2) and -DLAYOUT=19 (19c).
// The figures are those that Luca Canali and Christoph Lutz published, unless marked as invented.
#pragma once

#if LAYOUT == 12
#define OWN_VERSION "12.1.0.2.0"
#define KSUUDNAM 140
#define KSUSEOPC 1602
#define KSUSEP1 1608
#define KSUSETIM 1632
#define KSUSENUM 1704
#define KSUSESQH 1868
#define KSUSEOBJ 2312
#define ID_BYTES 2
#define R13_PAST_SESSION 3928
// Invented.
#define KSUUDLNA 172
#define KSUSEPRO 1448
#define KSUSESER 1706
#define KSUSESQL 1856
#define NAME_BYTES 30
#define KSUPRSES 0x68
#define KSUPRPID 0x7d0
#define KSUPRPNM 0x960
#define KSLEDT_AT 0x5c38
#define KSPSSIDST_AT 0x8a10
#define EVENTS 1650

#elif LAYOUT == 19
#define OWN_VERSION "19.0.0.0.0"
#define KSUUDNAM 0x44
#define KSUUDLNA 0xc5
#define KSUSENUM 0x878
#define KSUSESER 0x87c
#define KSUSESQL 0x978
#define KSUSESQH 0x984
#define ID_BYTES 4
#define KSUPRSES 0x70
#define KSUPRPID 0xb98
#define KSUPRPNM 0xd28
#define KSLEDT_AT 0x69f0
#define KSPSSIDST_AT 0x9628
#define EVENTS 2062
#define TEXT_IN_HANDLE 0x1c0
// Invented.
#define KSUSEPRO 0x6c8
#define KSUSEOPC 0x8a2
#define KSUSEP1 0x8a8
#define KSUSETIM 0x8c0
#define KSUSEOBJ 0xb48
#define NAME_BYTES 128
#define KSLEDT_SIZE_AT 0x6a08
#endif

#define KSUSEP2 (KSUSEP1 + 8)
#define KSUSEP3 (KSUSEP1 + 16)
#define SESSION_BYTES 8192
#define PROCESS_BYTES 4096

// What other versions and installations have otherwise.
#ifndef VERSION
#define VERSION OWN_VERSION
#endif
#ifndef SGA_BASE
#define SGA_BASE 0x60000000
#endif
#ifndef KSUPGA_BELOW_FSBASE
#define KSUPGA_BELOW_FSBASE 0xff90
#endif

// Ways to differ from what the version leads one to expect. NO_TABLES and NO_OPENING_NOP are two more.
#ifdef EVENT_IN_OTHER_REGISTER
#define BEGINS_WITH_EVENT_IN_RDX (LAYOUT == 19)
#else
#define BEGINS_WITH_EVENT_IN_RDX (LAYOUT == 12)
#endif
#ifdef WRONG_OFFSETS
#define OFFSET_ERROR 8
#else
#define OFFSET_ERROR 0
#endif
#ifdef SESSION_ELSEWHERE
#define SESSION_SHIFT 16
#else
#define SESSION_SHIFT 0
#endif
#ifdef WIDER_EVENTS
#define EVENT_BYTES 64
#else
#define EVENT_BYTES 56
#endif
