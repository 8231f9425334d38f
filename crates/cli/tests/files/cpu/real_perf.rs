//! A real run of perf, printed in each of its styles.

use super::corpus::{assert_as_printed, stack_weights};
use super::*;

const PROGRAM: &str = "
volatile long sum;
void spin(int count) { while (count--) sum += count; }
void nest(int depth) { depth ? nest(depth - 1) : spin(20000); for (int i = 0; i < 4000; i++) sum += i; }
void wide(void) { spin(50000); for (int i = 0; i < 20000; i++) sum += i; }
int main(void) { for (int i = 0; i < 2000; i++) { wide(); nest(3); spin(300); } }
";

#[test]
#[ignore = "needs cc, perf and the right to use it"]
fn every_style_of_report_agrees_with_the_script_of_the_same_samples() {
    let folder = Folder::with("load.c", PROGRAM);
    let tool = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        Run::of(&mut folder.command(words[0], &words[1..])).result().to_owned()
    };
    tool("cc -O0 -fno-omit-frame-pointer load.c -o load");
    tool("perf record -N -o perf.data -e cpu-clock -F 1999 -g ./load");
    let script = tool("perf script");
    let (truth, stacks) = (profile(&script, &[]), stack_weights(run(&script, &["--format=folded"]).result()));
    for style in [
        "--children -g none",
        "--children",
        "--children -g fractal,0.5,caller",
        "--children -g graph,0.5,callee",
        "--children -g graph,0.5,caller,function,count",
        "--no-children -n",
        "--no-children -g fractal",
        "--no-children -g graph,0.5,caller",
        "--no-children -g flat",
        "--no-children -g folded",
        "--no-children --sort sym",
    ] {
        println!("{style}");
        let report = tool(&format!("perf report --stdio {style}"));
        assert!(assert_as_printed(&report) >= 3);
        let ours = profile(&report, &[]);
        let gap = |a: &Value, b: &Value| a.as_f64().map_or(0.0, |a| (a - b.as_f64().unwrap()).abs());
        assert!(gap(&ours["seconds"], &truth["seconds"]) < 1e-6);
        for (name, field) in
            ["spin", "nest", "wide"].into_iter().flat_map(|it| [(it, "self_share"), (it, "total_share")])
        {
            assert!(
                gap(&function(&ours, name)[field], &function(&truth, name)[field]) < 0.0002,
                "{name} {field}"
            );
        }
        // A stack that is shown whole was sampled, and about so often.
        let slack = truth["weight"].as_f64().unwrap() * 0.005;
        for (stack, weight) in stack_weights(run(&report, &["--format=folded"]).result()) {
            if stack.contains("main;") && !stack.contains("[...]") {
                let sampled =
                    stacks.iter().filter(|(whole, _)| whole.ends_with(stack.trim_start_matches("load;")));
                let sampled: u64 = sampled.map(|(_, weight)| weight).sum();
                assert!((weight.abs_diff(sampled) as f64) < slack, "{stack}: {weight}, not {sampled}");
            }
        }
    }
}
