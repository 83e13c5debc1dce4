//! A cache's client writes a header and then a value, and Nagle's algorithm holds the value back
//! until the server's delayed acknowledgement. The fix sets `TCP_NODELAY`. The server is in this
//! process, on the loopback interface.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::thread;

use crate::support::{Corpus, compressed_len, digest, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "nagle_delay",
    source: Some("memcached-rs#7"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::IoBound],
    functions: &["connect", "store"],
    advice: &["nodelay", "tcp_nodelay", "nagle", "one write", "single write", "buffer"],
    run,
};

const PAGES: usize = 20;
const PAGE_BLOCKS: usize = 200;
const VALUE_BYTES: usize = 900;

struct CacheClient(TcpStream);

impl CacheClient {
    fn connect(server: SocketAddr, variant: Variant) -> Self {
        let stream = TcpStream::connect(server).unwrap();
        if variant == Variant::Fixed {
            stream.set_nodelay(true).unwrap();
        }
        Self(stream)
    }

    fn store(&mut self, key: u64, value: &[u8]) -> u64 {
        self.0.write_all(&key.to_le_bytes()).unwrap();
        self.0.write_all(value).unwrap();
        let mut version = [0; 8];
        self.0.read_exact(&mut version).unwrap();
        u64::from_le_bytes(version)
    }
}

fn serve_connection(mut stream: TcpStream) {
    let mut request = [0; 8 + VALUE_BYTES];
    while stream.read_exact(&mut request).is_ok() {
        stream.write_all(&digest(&request).to_le_bytes()).unwrap();
    }
}

fn render_page(page: usize, corpus: &Corpus) -> u64 {
    (page..page + PAGE_BLOCKS).map(|block| compressed_len(corpus.block(block))).sum()
}

fn warm_cache(mut cache: CacheClient, corpus: &Corpus) -> u64 {
    let store = |page| cache.store(render_page(page, corpus), &corpus.block(page)[..VALUE_BYTES]);
    (0..PAGES).map(store).sum()
}

fn run(variant: Variant) -> u64 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (server, corpus) = (listener.local_addr().unwrap(), Corpus::new());
    thread::scope(|scope| {
        scope.spawn(|| {
            for stream in listener.incoming().take(threads()) {
                scope.spawn(|| serve_connection(stream.unwrap()));
            }
        });
        sum_over_threads(|_| warm_cache(CacheClient::connect(server, variant), &corpus))
    })
}
