//! An axum service with probed handlers, and a client that saturates it.
//!
//! `http` serves on a free loopback port, which it prints, until its standard input ends.
//! `http SERVER` starts that build of this program, loads it, and prints the requests per second and
//! then the share of its workers' time that the server ran for. The client is a process of its own
//! so that pdbg does not record it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use axum::serve::ListenerExt;
use pdbg::probe;
use services::support::{WORKERS, millis, runtime};
use tokio::net::TcpListener;
use tokio::sync::RwLock;
use tokio::task::yield_now;

const ITEMS: u32 = 1000;
const CONNECTIONS: usize = 32;
/// Requests go out in batches, so that the client takes little of the cores from the server.
const PIPELINE_DEPTH: usize = 16;
const WARM_UP: Duration = millis(100);
const MEASURED: Duration = millis(2900);
const REQUEST: &str = "GET /items/7 HTTP/1.1\r\nhost: localhost\r\n\r\n";

type Prices = Arc<RwLock<HashMap<u32, u32>>>;

#[probe]
async fn look_up(prices: &Prices, id: u32) -> u32 {
    // A real handler is suspended at least once, for its database.
    yield_now().await;
    prices.read().await[&id]
}

#[probe(request)]
async fn get_item(State(prices): State<Prices>, Path(id): Path<u32>) -> String {
    format!(r#"{{"id":{id},"price":{}}}"#, look_up(&prices, id).await)
}

fn serve() -> io::Result<()> {
    let prices = Arc::new(RwLock::new((0..ITEMS).map(|id| (id, id * 3)).collect()));
    let router = Router::new().route("/items/{id}", get(get_item)).with_state(prices);
    let runtime = runtime();
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    println!("{}", listener.local_addr()?.port());
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    runtime.spawn(axum::serve(listener, router).into_future());
    io::read_to_string(io::stdin()).map(drop)
}

/// The length of every response: its date has a fixed width, and its body ends in the only `}`.
fn response_length(mut connection: &TcpStream) -> io::Result<usize> {
    connection.write_all(REQUEST.as_bytes())?;
    let mut response = Vec::new();
    BufReader::new(connection).read_until(b'}', &mut response)?;
    assert!(response.starts_with(b"HTTP/1.1 200"), "{}", response.escape_ascii());
    Ok(response.len())
}

/// Keeps a batch in flight on every connection for `duration`, and returns how many were answered.
fn saturate(connections: &[TcpStream], duration: Duration) -> io::Result<usize> {
    let mut responses = vec![0; response_length(&connections[0])? * PIPELINE_DEPTH];
    let (requests, began) = (REQUEST.repeat(PIPELINE_DEPTH), Instant::now());
    for mut connection in connections {
        connection.write_all(requests.as_bytes())?;
    }
    let (mut answered, mut is_last_round) = (0, false);
    while !is_last_round {
        is_last_round = began.elapsed() >= duration;
        for mut connection in connections {
            connection.read_exact(&mut responses)?;
            answered += PIPELINE_DEPTH;
            if !is_last_round {
                connection.write_all(requests.as_bytes())?;
            }
        }
    }
    Ok(answered)
}

/// The seconds that the threads of process `id` have run, where Linux tells.
fn cpu_seconds(id: u32) -> Option<f64> {
    let seconds = |thread: io::Result<fs::DirEntry>| {
        let statistics = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        Some(statistics.split(' ').next()?.parse::<f64>().ok()? / 1e9)
    };
    fs::read_dir(format!("/proc/{id}/task")).ok()?.map(seconds).sum()
}

fn load(server: &OsStr) -> io::Result<()> {
    let mut server = Command::new(server).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut port = String::new();
    BufReader::new(server.stdout.as_mut().expect("it is piped")).read_line(&mut port)?;
    let port: u16 = port.trim().parse().map_err(io::Error::other)?;
    let connect = |_| TcpStream::connect((Ipv4Addr::LOCALHOST, port));
    let connections = (0..CONNECTIONS).map(connect).collect::<io::Result<Vec<_>>>()?;
    saturate(&connections, WARM_UP)?;

    let (began, cpu_before) = (Instant::now(), cpu_seconds(server.id()));
    let answered = saturate(&connections, MEASURED)?;
    let (seconds, cpu_after) = (began.elapsed().as_secs_f64(), cpu_seconds(server.id()));
    let cpu = cpu_after.zip(cpu_before).map_or(f64::NAN, |(after, before)| after - before);
    let cores = WORKERS.min(thread::available_parallelism()?.get());
    println!("{:.0}\n{:.3}", answered as f64 / seconds, cpu / seconds / cores as f64);

    // Waiting closes the server's standard input.
    assert!(server.wait()?.success(), "the server failed");
    Ok(())
}

fn main() -> io::Result<()> {
    env::args_os().nth(1).map_or_else(serve, |server| load(&server))
}
