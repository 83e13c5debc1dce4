//! The code that is measured both plain and under pdbg, written once so that the two cannot differ.

/// Defines the subjects with the given attribute as their probe, and `run_subject` to run one. The
/// locks are the `Mutex` and `RwLock` that are in scope.
#[macro_export]
macro_rules! subjects {
    ($($probe:tt)*) => {
        fn run_subject(job: &$crate::Job) -> $crate::Running {
            use $crate::call_each;

            match &*job.subject {
                "call" => job.run(|inputs| call_each(inputs, call)),
                "empty" => job.run(|inputs| call_each(inputs, empty)),
                "nested" => job.run(|inputs| call_each(inputs, outer)),
                "alternating" => job.run(alternating),
                "loop" => job.run(looping),
                "mutex" => job.run_with(
                    || Mutex::new(0),
                    |lock, inputs| call_each(inputs, |input| add_locked(lock, input)),
                ),
                "read" => job.run_with(
                    || RwLock::new(0),
                    |lock, inputs| call_each(inputs, |input| read(lock, input)),
                ),
                "write" => job.run_with(
                    || RwLock::new(0),
                    |lock, inputs| call_each(inputs, |input| write(lock, input)),
                ),
                "new-mutex" => job.run(|inputs| call_each(inputs, new_mutex)),
                _ => job.unknown(),
            }
        }

        $($probe)*
        #[inline(never)]
        fn call(input: u64) -> u64 {
            $crate::work(input)
        }

        $($probe)*
        #[inline(never)]
        fn empty(input: u64) -> u64 {
            // Or the plain call would be replaced by its argument.
            ::std::hint::black_box(input)
        }

        // Each level changes the result, or only the plain ones could be tail calls.
        $($probe)*
        #[inline(never)]
        fn outer(input: u64) -> u64 {
            middle(input) ^ 1
        }

        $($probe)*
        #[inline(never)]
        fn middle(input: u64) -> u64 {
            call(input) ^ 2
        }

        $($probe)*
        #[inline(never)]
        fn alternating(inputs: ::std::ops::Range<u64>) -> u64 {
            inputs.step_by(4).fold(0, |sum, input| {
                sum ^ north(input) ^ east(input) ^ south(input) ^ west(input)
            })
        }

        $crate::subjects_child!(north 1 $($probe)*);
        $crate::subjects_child!(east 2 $($probe)*);
        $crate::subjects_child!(south 3 $($probe)*);
        $crate::subjects_child!(west 4 $($probe)*);

        $($probe)*
        #[inline(never)]
        fn looping(inputs: ::std::ops::Range<u64>) -> u64 {
            let mut sum = 0;
            $($probe)*
            for input in inputs {
                sum ^= $crate::work(::std::hint::black_box(input));
            }
            sum
        }

        #[inline(never)]
        fn add_locked(lock: &Mutex<u64>, input: u64) -> u64 {
            let mut sum = lock.lock().unwrap();
            *sum ^= input;
            *sum
        }

        #[inline(never)]
        fn read(lock: &RwLock<u64>, input: u64) -> u64 {
            *lock.read().unwrap() ^ input
        }

        #[inline(never)]
        fn write(lock: &RwLock<u64>, input: u64) -> u64 {
            let mut sum = lock.write().unwrap();
            *sum ^= input;
            *sum
        }

        #[inline(never)]
        fn new_mutex(input: u64) -> u64 {
            add_locked(::std::hint::black_box(&Mutex::new(0)), input)
        }
    };
}

/// One of the alternating children. Its own constant keeps it from being merged with a sibling.
#[doc(hidden)]
#[macro_export]
macro_rules! subjects_child {
    ($name:ident $constant:literal $($probe:tt)*) => {
        $($probe)*
        #[inline(never)]
        fn $name(input: u64) -> u64 {
            $crate::work(input + $constant)
        }
    };
}
