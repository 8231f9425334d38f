//! Which layer a function belongs to, from tables, and whose cost a whole stack is.

mod decision;
mod table;

use std::sync::Arc;

pub use decision::decide;
use table::Table;
use waitscope_model::{Frame, Layer};

use crate::ENGINES;

/// An engine's functions that fit no pattern of its own must not be taken for these libraries'.
const SYSTEM_LIBRARIES: [&str; 6] = ["libc.", "libc-", "libpthread", "libm.", "libstdc++", "ld-"];

pub struct Layers {
    engine: Table,
    libraries: Table,
    kernel: Table,
}

/// Takes the name of a program, a process or a module.
pub fn guess_engine(name: &str) -> Option<&'static str> {
    let name = name.rsplit('/').next()?;
    let is_its = |engine: &&&dyn crate::Engine| Table::parse(engine.layers()).is_program(name);
    ENGINES.iter().find(is_its).map(|engine| engine.name())
}

impl Layers {
    /// Any other program has only the layers of the libraries and the kernel.
    pub fn of_engine(engine: &str) -> Self {
        let own = ENGINES.iter().find(|it| it.name() == engine);
        Self {
            engine: Table::parse(own.map_or("", |it| it.layers())),
            libraries: Table::parse(concat!(include_str!("openssl.txt"), include_str!("libraries.txt"))),
            kernel: Table::parse(include_str!("kernel.txt")),
        }
    }

    /// It searches the tables, so keep the answer.
    pub fn frame(&self, name: Arc<str>, module: Option<Arc<str>>) -> Frame {
        Frame { layer: self.layer(&name, module.as_deref()), name, module }
    }

    fn layer(&self, name: &str, module: Option<&str>) -> Option<Layer> {
        // Compilers and linkers add such endings as `.cold`, `@plt` and `(int)`.
        let name = name.split(['.', '@', '(']).next()?;
        let tables: &[&Table] = match module {
            Some(Frame::KERNEL) => &[&self.kernel],
            Some(module) if SYSTEM_LIBRARIES.iter().any(|it| module.starts_with(it)) => &[&self.libraries],
            Some(_) => &[&self.engine, &self.libraries],
            None => &[&self.engine, &self.libraries, &self.kernel],
        };
        let of_module = tables.iter().find_map(|table| table.of_module(module?));
        of_module.or_else(|| Some(tables.iter().filter_map(|table| table.of_function(name)).max()?.1))
    }
}

#[cfg(test)]
mod tests {
    use waitscope_model::{Layer::*, LayerPath};

    use super::*;
    use crate::oracle::ENGINE as ORACLE;

    /// Frames are apart by spaces, and a module comes before a `/`.
    fn path(engine: &str, stack: &str) -> (Layer, Option<Layer>) {
        let layers = Layers::of_engine(engine);
        let frame = |text: &str| match text.split_once('/') {
            Some((module, name)) => layers.frame(name.into(), Some(module.into())),
            None => layers.frame(text.into(), Some("program".into())),
        };
        let LayerPath { layer, part } = decide(&stack.split(' ').map(frame).collect::<Vec<_>>());
        (layer, part)
    }

    #[test]
    fn checking_beneath_decryption_is_encryptions_cost() {
        let scan = "main opiodr opifch2 qertbFetch kdsttgr kcbgtcr kcbzib";
        let of = |rest: String| path(ORACLE, &format!("{scan} {rest}"));
        let checking = "kcbchk_ctx ktbdbchk kdgchk kd4chk kdb4chk1";
        for beneath in ["kdr4chk", "kdrrea2", "libc.so.6/msort_with_tmp", "kghalf"] {
            assert_eq!(
                of(format!("kcbz_encdec_tbsblk {checking} {beneath}")),
                (Encryption, Some(BlockChecking))
            );
            assert_eq!(of(format!("{checking} {beneath}")), (BlockChecking, None));
        }
        assert_eq!(of("kcbz_encdec_tbsblk kgce_dec cipher_loop_p3".into()), (Encryption, None));
        assert_eq!(of("__intel_ssse3_rep_memcpy".into()), (BufferCache, None));
        assert_eq!(path(ORACLE, "opiexe kkxexe plsql_run pfrrun"), (Execute, None));
    }

    #[test]
    fn a_layer_owns_only_what_it_causes() {
        let of = |stack: String| path("PostgreSQL", &stack);
        let tls = "PostgresMain ReadyForQuery secure_write libssl.so.3/SSL_write";
        assert_eq!(of(format!("{tls} libcrypto.so.3/libcrypto.so.3+0x1000")), (Encryption, None));
        assert_eq!(
            of(format!("{tls} libc.so.6/send [kernel]/tcp_sendmsg [kernel]/kmalloc")),
            (Network, None)
        );
        assert_eq!(
            of("ExecutorRun pgcrypto.so/pg_digest detoast_attr ReadBuffer".into()),
            (BufferCache, None)
        );
        assert_eq!(of("pg_plan_query make_one_rel palloc".into()), (Parse, Some(Memory)));
        assert_eq!(of("pg_plan_query ExecInterpExpr pgcrypto.so/pg_crypt".into()), (Encryption, None));
        assert_eq!(of("XLogFlush XLogWrite.part.0 [kernel]/vfs_write".into()), (Log, Some(KernelIo)));
        assert_eq!(of(format!("{tls} [kernel]/bpf_trace_run3 [kernel]/kmalloc")), (Tracing, None));
        assert_eq!(of("proc_exit libc.so.6/exit libcrypto.so.3/OPENSSL_cleanup".into()), (Exit, None));
        assert_eq!(of("ExecutorRun libLLVM-14.so.1/LLVMRunPassManager libc.so.6/malloc".into()), (Jit, None));
        assert_eq!(of("[generated]/[unknown]".into()), (Execute, None));
        assert_eq!(of("main unheard_of".into()), (Other, None));
    }

    #[test]
    fn a_statement_is_not_parsing_for_being_run_by_mysql_parse() {
        assert_eq!(path("MariaDB", "mysql_parse mysql_execute_command JOIN::exec"), (Execute, None));
        assert_eq!(path("MariaDB", "mysql_parse parse_sql MYSQLparse(THD*)"), (Parse, None));
        assert_eq!(path("any", "mysql_parse parse_sql"), (Other, None));
    }

    #[test]
    fn engines_are_known_by_their_programs() {
        let names = ["/u01/bin/oracle", "ora_lgwr_x", "postgres", "mysqld", "java"];
        let expected = [Some(ORACLE), Some(ORACLE), Some("PostgreSQL"), Some("MariaDB"), None];
        assert_eq!(names.map(guess_engine), expected);
    }
}
