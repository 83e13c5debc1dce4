//! Probes on loops, blocks and statements, and `scope!`, keep values, control flow and drops.

use pdbg::{probe, scope};

use crate::harness::{Noisy, events, log};

#[test]
fn control_flow_passes_through_probed_loops() {
    #[probe]
    fn search(rows: &[&[&str]]) -> Result<usize, std::num::ParseIntError> {
        let mut sum = 0;
        #[probe]
        'rows: for row in rows {
            let mut cells = row.iter();
            #[probe("cells")]
            while let Some(&cell) = cells.next() {
                match cell {
                    "next" => continue 'rows,
                    "stop" => break 'rows,
                    "left" => return Ok(cells.len()),
                    number => sum += number.parse::<usize>()?,
                }
            }
        }
        Ok(sum)
    }
    assert_eq!(search(&[&["1", "next", "9"], &["2", "stop"], &["9"]]), Ok(3));
    assert_eq!(search(&[&["1", "left", "9", "9"]]), Ok(2));
    assert!(search(&[&["x"]]).is_err());
}

#[test]
fn loops_blocks_and_branches_keep_their_values() {
    #[probe]
    fn values(mut count: u8) -> [u8; 6] {
        let looped = #[probe]
        loop {
            count += 1;
            if count > 3 {
                break count;
            }
        };
        let labelled = #[probe]
        'early: {
            if looped == 4 {
                break 'early 1;
            }
            2
        };
        // SAFETY: the pointer comes from a reference.
        let read = #[pdbg::probe]
        unsafe {
            *std::ptr::from_ref(&count)
        };
        let branch = #[probe]
        if read > 9 { 0 } else { 5 };
        let called = #[probe]
        count.pow(2);
        #[probe]
        match count {
            0 => [0; 6],
            1 => [1; 6],
            _ => [
                looped,
                labelled,
                read,
                branch,
                called,
                #[probe]
                {
                    count + 2
                },
            ],
        }
    }
    assert_eq!(values(0), [4, 1, 4, 5, 16, 6]);
}

#[probe]
#[test]
fn a_probed_value_is_still_coerced() {
    let shown: Box<dyn ToString> =
        #[probe]
        if events(|| ()).is_empty() { Box::new(1) } else { Box::new("one") };
    assert_eq!(shown.to_string(), "1");
}

#[test]
fn a_probed_let_extends_and_drops_the_same_temporaries() {
    #[probe]
    fn run() {
        let _before = Noisy("before");
        #[probe]
        let extended = &Noisy("extended");
        #[probe]
        let length = Noisy("temporary").name().len();
        let through_block = #[probe]
        {
            &Noisy("block")
        };
        #[probe]
        let _ = Noisy("discarded");
        log(&format!("{}+{}+{}", extended.0, through_block.0, length));
    }
    assert_eq!(events(run), "temporary discarded extended+block+9 block extended before");
}

#[test]
fn a_probed_let_may_diverge_or_initialise_later() {
    #[probe]
    fn double(input: Option<u8>) -> u8 {
        #[probe]
        let Some(value) = input else { return 0 };
        #[probe]
        let (mut doubled, addend);
        #[probe]
        (doubled, addend) = (value, value);
        #[probe]
        doubled += addend;
        doubled
    }
    assert_eq!((double(None), double(Some(4))), (0, 8));
}

#[test]
fn temporaries_of_a_probed_value_live_to_the_end_of_the_statement() {
    #[probe]
    fn run() {
        log(
            #[probe]
            Noisy("call").name(),
        );
        log(scope!("scope", Noisy("scope").name()));
        log(
            #[probe]
            match Noisy("scrutinee").name() {
                "" => "empty",
                name => name,
            },
        );
    }
    assert_eq!(events(run), "call call scope scope scrutinee scrutinee");
}

#[test]
fn a_probed_macro_may_declare_names_give_a_value_or_diverge() {
    macro_rules! declare {
        ($name:ident) => {
            let $name = Noisy("declared");
        };
    }
    macro_rules! leave {
        ($value:expr) => {
            return $value
        };
    }
    #[probe]
    fn run(early: bool) -> Vec<u8> {
        #[probe]
        declare!(noisy);
        log(&noisy.name().to_uppercase());
        if early {
            #[probe]
            leave!(Vec::new());
        }
        #[probe]
        vec![1, 2]
    }
    assert_eq!(events(|| assert_eq!(run(false), [1, 2])), "DECLARED declared");
    assert!(run(true).is_empty());
}

#[probe]
#[test]
fn a_statement_that_is_configured_away_takes_its_probe_along() {
    #[cfg(false)]
    #[probe]
    let value = missing();
    #[probe]
    #[cfg(false)]
    for _ in missing() {}
    #[cfg(true)]
    #[probe]
    let value = 3;
    assert_eq!(value, 3);
}

#[probe(skip)]
#[test]
fn probes_go_inside_closures_macro_arguments_and_skipped_functions() {
    static LAZY: std::sync::LazyLock<u8> = std::sync::LazyLock::new(|| {
        #[probe]
        2_u8.pow(1)
    });
    let triple = |value: u8| {
        #[probe]
        value.saturating_mul(3)
    };
    assert_eq!(
        #[probe]
        triple(*LAZY),
        6
    );
}

#[test]
fn scope_passes_control_flow_and_moves_its_value() {
    const LABEL: &str = concat!("par", "se");
    fn first_even(texts: &[&str]) -> Result<Option<u8>, std::num::ParseIntError> {
        for text in texts {
            let number: u8 = scope!(LABEL, text.parse()?);
            scope!(
                "test",
                if number % 2 == 1 {
                    continue;
                },
            );
            if number > 0 {
                scope!("found", return Ok(Some(number)));
            }
        }
        Ok(None)
    }
    assert_eq!(first_even(&["1", "4"]), Ok(Some(4)));
    assert!(first_even(&["x"]).is_err());
    assert_eq!(scope!("outer", scope!("inner", 1 + 2) * 2), 6);
    let extended = scope!("extended", &Noisy("extended"));
    assert_eq!(extended.name(), "extended");
}
