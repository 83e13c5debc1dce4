use pdbg::probe;

#[probe(request = "GET")]
fn with_a_value() {}

#[probe(request, request)]
fn twice() {}

#[probe(request, skip)]
fn skipped() {}

#[probe(request)]
mod handlers {
    pub struct Server;

    #[probe(request)]
    impl Server {
        pub fn run() {}
    }
}

#[probe]
fn main() {
    #[probe(request)]
    for run in [with_a_value, twice, skipped, handlers::Server::run] {
        #[probe("one", request)]
        run();
    }
}
