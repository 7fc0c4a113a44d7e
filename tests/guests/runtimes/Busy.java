import java.io.File;
import java.util.concurrent.atomic.AtomicInteger;

/** Runs threads, survives the SIGSEGV of a stack overflow, and spawns a child. */
public class Busy {
  private static int descend(int depth) {
    return descend(depth + 1) + 1;
  }

  public static void main(String[] args) throws Exception {
    AtomicInteger found = new AtomicInteger();
    Thread[] workers = new Thread[8];
    for (int i = 0; i < workers.length; i++) {
      workers[i] = new Thread(() -> found.addAndGet(new File(".").exists() ? 25 : 0));
      workers[i].start();
    }
    for (Thread worker : workers) {
      worker.join();
    }
    try {
      descend(0);
    } catch (StackOverflowError expected) {
      System.out.print(found);
    }
    System.out.println(new ProcessBuilder("true").start().waitFor() == 0 ? " true" : " false");
  }
}
