//! `mesamask view`, and plain requests to it.

use std::io::{BufRead, BufReader, Read, Write};

use serde_json::Value;

use super::sandbox::Sandbox;

pub struct Viewer {
    child: std::process::Child,
    pub host: String,
}

impl Viewer {
    pub fn start(sandbox: &Sandbox) -> Self {
        let (mut child, mut line) = (sandbox.spawn("view --port 0"), String::new());
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        Self {
            host: line.split('/').nth(2).unwrap().into(),
            child,
        }
    }

    pub fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut socket, mut response) = (
            std::net::TcpStream::connect(&self.host).unwrap(),
            String::new(),
        );
        write!(
            socket,
            "{request} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        socket.read_to_string(&mut response).unwrap();
        (
            response[9..12].parse().unwrap(),
            response.split_once("\r\n\r\n").unwrap().1.into(),
        )
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.send(
            &format!("GET {path}"),
            &format!("Host: {}\r\n", self.host),
            "",
        )
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path).1).unwrap()
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
