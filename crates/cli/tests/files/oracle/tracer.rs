//! Writes SQL traces as Oracle does, from a clock of its own, so that every time in them is known.

use std::fmt::Write;

pub const CLIENT: &str = "SQL*Net message from client";
pub const READ: &str = "db file sequential read";

/// Times are in microseconds.
pub struct Tracer {
    pub text: String,
    pub now: u64,
    depth: u64,
    /// So far, since a call's line includes those of its children.
    cpu: u64,
    blocks: u64,
    is_new: bool,
}

impl Tracer {
    /// It starts at 10:00 and `minute` minutes.
    pub fn new(sid: u32, minute: u32) -> Self {
        let stamp = format!("2024-03-05T10:{minute:02}:00.000000+01:00");
        let text = format!(
            "Trace file /u01/diag/shop_ora_{sid}.trc\nOracle Database 19c Enterprise Edition Release 19.0.0.0.0 - Production\n\
             Version 19.22.0.0.0\nNode name:\tdb1\nInstance name: shop\nOracle process number: 40\n\
             Unix process pid: 9{sid}, image: oracle@db1\n\n*** {stamp}\n*** SESSION ID:({sid}.7) {stamp}\n \n"
        );
        Self {
            text,
            now: 8_000_000_000_000 + u64::from(minute) * 60_000_000,
            depth: 0,
            cpu: 0,
            blocks: 0,
            is_new: false,
        }
    }

    pub fn line(&mut self, line: std::fmt::Arguments) {
        writeln!(self.text, "{line}").unwrap();
    }

    pub fn statement(&mut self, cursor: u64, sql: &str) {
        let (depth, now, length) = (self.depth, self.now, sql.len());
        let command = if sql.starts_with("insert") { 2 } else { 3 };
        let user = if sql.contains("obj$") { 0 } else { 104 };
        let id = waitscope_engines::oracle::sql_hash(sql.as_bytes());
        let (hash, id) = (id as u32, waitscope_engines::oracle::sql_id(id));
        self.line(format_args!(
            "=====================\nPARSING IN CURSOR #{cursor} len={length} dep={depth} uid={user} oct={command} lid={user} \
             tim={now} hv={hash} ad='7f0a3c58' sqlid='{id}'\n{sql}\nEND OF STMT"
        ));
        self.is_new = true;
    }

    /// It uses `cpu` and visits two blocks itself, after whatever happens `within` it.
    pub fn call(&mut self, name: &str, cursor: u64, cpu: u64, rows: u64, within: impl FnOnce(&mut Self)) {
        let (start, cpu_before, blocks_before) = (self.now, self.cpu, self.blocks);
        let misses = u8::from(std::mem::take(&mut self.is_new) && name == "PARSE");
        self.depth += 1;
        within(self);
        self.depth -= 1;
        (self.now, self.cpu, self.blocks) = (self.now + cpu, self.cpu + cpu, self.blocks + 2);
        let (c, e, cr, depth, now) =
            (self.cpu - cpu_before, self.now - start, self.blocks - blocks_before, self.depth, self.now);
        self.line(format_args!("{name} #{cursor}:c={c},e={e},p=0,cr={cr},cu=0,mis={misses},r={rows},dep={depth},og=1,plh=1388734953,tim={now}"));
    }

    pub fn wait(&mut self, cursor: u64, name: &str, length: u64) {
        self.now += length;
        let now = self.now;
        let parameters = if name == READ {
            "file#=7 block#=90817 blocks=1 obj#=73001"
        } else {
            "driver id=1413697536 #bytes=1 p3=0 obj#=-1"
        };
        self.line(format_args!("WAIT #{cursor}: nam='{name}' ela= {length} {parameters} tim={now}"));
    }

    pub fn bind(&mut self, cursor: u64, value: &str) {
        self.line(format_args!(
            "BINDS #{cursor}:\n\n Bind#0\n  oacdty=01 mxl=32(20) mxlc=00 mal=00 scl=00 pre=00\n  oacflg=03 fl2=1000010 frm=01 csi=873 siz=32 off=0\n  \
             kxsbbbfp=7fae3bd02fd8  bln=32  avl=05  flg=05\n  value={value}"
        ));
    }

    pub fn commit(&mut self) {
        let now = self.now;
        self.line(format_args!("XCTEND rlbk=0, rd_only=0, tim={now}"));
    }

    /// A whole query from the client, of 1 ms of CPU and `reads` reads of 500 µs, and then 300 µs with the client.
    pub fn query(&mut self, cursor: u64, sql: &str, bind: &str, reads: u64) {
        self.statement(cursor, sql);
        self.call("PARSE", cursor, 100, 0, |_| {});
        self.bind(cursor, bind);
        self.call("EXEC", cursor, 200, 0, |_| {});
        self.call("FETCH", cursor, 700, 1, |it| (0..reads).for_each(|_| it.wait(cursor, READ, 500)));
        self.line(format_args!(
            "STAT #{cursor} id=1 cnt=1 pid=0 pos=1 obj=73001 op='TABLE ACCESS BY INDEX ROWID ORDERS (cr=4 pr=2 pw=0 str=1 time=900 us cost=3 size=60 card=1)'\n\
             STAT #{cursor} id=2 cnt=1 pid=1 pos=1 obj=73002 op='INDEX UNIQUE SCAN ORDERS_PK (cr=3 pr=1 pw=0 str=1 time=400 us cost=2 size=0 card=1)'"
        ));
        self.wait(cursor, CLIENT, 300);
        let now = self.now;
        self.line(format_args!("CLOSE #{cursor}:c=0,e=0,dep=0,type=1,tim={now}"));
    }
}
